"""Machine code kept on disk. Whatever is wrong with it, the worst result is compiling again.

It lies where Numba's would: in `NUMBA_CACHE_DIR`, `__pycache__` or the user's cache folder. Each
variant of a kernel has a code file (`.nbc`) named after all that decides its contents, so no two
processes write different code under one name. The kernel's index (`.nbi`) holds their checksums.
"""

import functools
import hashlib
import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from llvmlite import binding as llvm
from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.codegen import RuntimeLinker
from numba.core.dispatcher import Dispatcher
from numba.core.sigutils import normalize_signature

from grid_envs.compiled import digest
from grid_envs.compiled.intrinsics import CompileResult, Context, Module, NumbaType, Signature
from grid_envs.support.files import replacing

_SETTINGS = digest.settings()


class KernelCache(NullCache):  # type: ignore[misc]
    """Numba asks it for a variant before compiling that, and hands it the result afterwards."""

    def __init__(self, kernel: Dispatcher, on_miss: Callable[[], None]) -> None:
        self._kernel = kernel
        self._on_miss = on_miss

    def load_overload(self, signature: Signature, context: Context) -> CompileResult | None:
        arguments = normalize_signature(signature)[0]
        stored = self._read(arguments) if self._usable() else None
        if stored is None:
            self._on_miss()
            return None
        symbols, reduced = pickle.loads(stored)
        if not all(map(llvm.address_of_symbol, symbols)):
            context.refresh()  # This sets up the rest of Numba, which is slow and seldom needed.
        compiled = self._numba_cache.rebuild(context, reduced)
        # A class that was defined in a script comes back as a copy.
        return compiled._replace(signature=compiled.signature.replace(args=arguments))

    def save_overload(self, signature: Signature, compiled: CompileResult) -> None:
        if not self._usable() or not self._numba_cache.check_cachable(compiled):
            return
        module = compiled.library._final_module
        if any(each.name.startswith(RuntimeLinker.PREFIX) for each in module.global_variables):
            return  # Functions that call each other are linked by addresses of this process.
        stored = serialize.dumps((_outside_symbols(module), self._numba_cache.reduce(compiled)))
        path = self._code_path(normalize_signature(signature)[0])
        with suppress(OSError):  # A full disk, say.
            with replacing(path) as file:
                file.write(stored)
            index = self._checksums() | {path.name: _checksum(path, stored)}
            with replacing(self._index_path) as file:
                file.write(json.dumps(index).encode())

    def _usable(self) -> bool:
        # After a change of settings, a kernel may contain parts compiled under the old ones.
        if digest.settings() != _SETTINGS:
            return False
        try:
            return self._numba_cache.locator is not None
        except RuntimeError:  # There is no writable folder, or the function is in no file.
            return False

    @functools.cached_property
    def _numba_cache(self) -> CompileResultCacheImpl:
        return CompileResultCacheImpl(self._kernel.py_func)

    @functools.cached_property
    def _index_path(self) -> Path:
        function = self._kernel.py_func
        code = digest.digest(digest.of_function(self._kernel), digest.toolchain(), _SETTINGS)
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}-{code[:16]}.nbi"
        return Path(self._numba_cache.locator.get_cache_path(), name)

    def _code_path(self, arguments: tuple[NumbaType, ...]) -> Path:
        processor = self._kernel.targetctx.codegen().magic_tuple()
        variant = digest.digest([digest.of_type(each) for each in arguments], processor)
        return self._index_path.with_suffix(f".{variant[:16]}.nbc")

    def _checksums(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._index_path.read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    def _read(self, arguments: tuple[NumbaType, ...]) -> bytes | None:
        path = self._code_path(arguments)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        return stored if self._checksums().get(path.name) == _checksum(path, stored) else None


def _checksum(path: Path, stored: bytes) -> str:
    return hashlib.sha256(path.name.encode() + stored).hexdigest()


def _outside_symbols(module: Module) -> list[str]:
    """What the machine code expects the process to provide."""
    symbols = (*module.functions, *module.global_variables)
    return [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")]
