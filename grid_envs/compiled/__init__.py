"""Compiling, caching and calling kernels. Only this package touches Numba or LLVM."""
