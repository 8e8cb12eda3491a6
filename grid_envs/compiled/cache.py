"""The disk cache of compiled code. A damaged or missing file only causes another compilation.

The cache lies where Numba's would: in `NUMBA_CACHE_DIR`, `__pycache__` or the user's cache folder.
A file is named after all that decides its contents, so no two processes write different code under
one name, and each file begins with a checksum. A full cache evicts its least recently used files.
"""

import hashlib
import os
import pickle
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from llvmlite import binding as llvm
from numba.core import serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.codegen import RuntimeLinker
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.sigutils import normalize_signature

from grid_envs.compiled import digest
from grid_envs.compiled.intrinsics import Context, Module, Signature
from grid_envs.support.files import replacing

MOST_BYTES = 256 * 2**20

_SUFFIX = ".code"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SETTINGS = digest.settings()


def read(label: str, key: str) -> bytes | None:
    """The code that the same compiler cached for the same processor under this label and key."""
    path = _path(label, key)
    if path is None:
        return None
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[_CHECKSUM_BYTES:]
    if stored[:_CHECKSUM_BYTES] != _checksum(path, content):
        return None
    with suppress(OSError):
        os.utime(path)
    return content


def write(label: str, key: str, content: bytes) -> None:
    """Cache some code, if the disk allows it."""
    path = _path(label, key)
    if path is not None:
        with suppress(OSError):  # A full disk, say.
            with replacing(path) as file:
                file.write(_checksum(path, content) + content)
            _make_room(path.parent)


def outside_symbols(module: Module) -> list[str]:
    """The symbols that a module's machine code expects the process to provide."""
    symbols = (*module.functions, *module.global_variables)
    declared = [symbol.name for symbol in symbols if symbol.is_declaration]
    return [name for name in declared if not name.startswith("llvm.")]


def provide(symbols: Iterable[str]) -> None:
    """Make `outside_symbols` ready, before their machine code is loaded."""
    if not all(map(llvm.address_of_symbol, symbols)):
        cpu_target.target_context.refresh()  # This sets up the rest of Numba, which is slow.


class KernelCache(NullCache):  # type: ignore[misc]
    """The cache of one kernel. Numba looks here before it compiles an overload, and saves after."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel = kernel
        self._label: str = kernel.py_func.__name__

    def load_overload(self, signature: Signature, context: Context) -> CompileResult | None:
        stored = read(self._label, self._key(signature))
        if stored is None:
            return None
        symbols, reduced = pickle.loads(stored)
        provide(symbols)
        compiled = CompileResult._rebuild(context, *reduced)
        # A class that was defined in a script comes back as a copy.
        arguments = normalize_signature(signature)[0]
        return compiled._replace(signature=compiled.signature.replace(args=arguments))

    def save_overload(self, signature: Signature, compiled: CompileResult) -> None:
        module = compiled.library._final_module
        if not holds_addresses(module):
            stored = serialize.dumps((outside_symbols(module), compiled._reduce()))
            write(self._label, self._key(signature), stored)

    def _key(self, signature: Signature) -> str:
        arguments = normalize_signature(signature)[0]
        return digest.digest(digest.of_function(self._kernel), list(map(digest.of_type, arguments)))


def holds_addresses(module: Module) -> bool:
    """Whether code is good for this process alone, as when it reads a very large global array."""
    prefixes = (RuntimeLinker.PREFIX, "numba.dynamic.globals")
    return any(variable.name.startswith(prefixes) for variable in module.global_variables)


def _path(label: str, key: str) -> Path | None:
    # After a change of settings, a kernel may contain parts compiled under the old ones.
    if digest.settings() != _SETTINGS:
        return None
    try:
        folder = CompileResultCacheImpl(_path).locator.get_cache_path()
    except RuntimeError:  # There is no writable folder.
        return None
    processor = cpu_target.target_context.codegen().magic_tuple()
    name = digest.digest(key, digest.toolchain(), _SETTINGS, processor)
    return Path(folder, f"{label.strip('<>')}-{name}{_SUFFIX}")


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _make_room(folder: Path) -> None:
    """Delete the least recently used files until the folder holds at most `MOST_BYTES`."""
    stats = {path: path.stat() for path in folder.glob(f"*{_SUFFIX}")}
    excess = sum(stat.st_size for stat in stats.values()) - MOST_BYTES
    for path in sorted(stats, key=lambda path: stats[path].st_mtime_ns):
        if excess <= 0:
            return
        path.unlink(missing_ok=True)
        excess -= stats[path].st_size
