"""Files on disk: writes that are all or nothing, and reads with limits and version checks."""

import io
import json
import os
import secrets
import shutil
import stat
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
import webencodings

from grid_envs.support.arrays import Array
from grid_envs.support.checks import brief, is_integer

RUN_FILE = "run.json"
WEIGHTS_FILE = "weights.npz"  # A run folder's file of weights that a family's own learner made.
PLOT_ENDINGS = (".png", ".svg", ".pdf")
MAX_TEXT_BYTES = 16 << 20
MAX_ARRAY_BYTES = 8 << 30
_PIECE_BYTES = 1 << 20


def check_output(path: str | os.PathLike[str], *inputs: object, endings: Sequence[str]) -> None:
    """Refuse a bad path for an output file, before the work of making the file begins.

    :param inputs: What the work reads, which the file must not overwrite. An input that is no
        existing path, such as a live model, is ignored. A `run.json` is never overwritten.
    :param endings: What the name may end in, in lower case, such as `[".gif"]`.
    """
    if Path(path).suffix.lower() not in endings:
        raise ValueError(f"{path} must end in {' or '.join(endings)}")
    target = writable_target(path)
    input_paths = [source for source in inputs if isinstance(source, str | os.PathLike)]
    for source in (target.with_name(RUN_FILE), *input_paths):
        with suppress(OSError):
            if target.samefile(source):
                raise ValueError(f"writing {path} would overwrite the input {source}")
    check_folder(target.parent)


def check_folder(folder: str | os.PathLike[str]) -> None:
    """Refuse a folder in which no file could be written. It need not exist, and isn't made."""
    nearest = next(filter(os.path.lexists, (Path(folder), *Path(folder).parents)))
    if not nearest.is_dir():
        raise NotADirectoryError(f"can't write in {folder}: {nearest} is not a folder")
    probe = nearest / f".{secrets.token_hex(4)}.partial"  # On Windows, `tempfile` retries for ever.
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise type(error)(f"can't write in {folder}: {error.strerror}") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write to a temporary file, and rename it over `path` on success.

    As with a plain `open`, a link is followed, and a file that is there keeps its mode.
    """
    target = writable_target(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            with suppress(OSError):  # The file is new, or its file system has no modes.
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def writable_target(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` replaces. A folder, device or read-only file is refused."""
    with suppress(FileNotFoundError, NotADirectoryError):
        mode = Path(path).stat().st_mode
        if stat.S_ISDIR(mode):
            raise IsADirectoryError(f"{path} is a folder, not a file")
        if not stat.S_ISREG(mode):
            raise OSError(f"{path} is a device or a pipe, not a file")
        if not os.access(path, os.W_OK):
            raise PermissionError(f"{path} is read-only")
    return Path(path).resolve()


def decode(data: bytes, encoding: str = "utf-8") -> str:
    """Decode by the WHATWG Encoding Standard, in which a byte-order mark overrides `encoding`.

    Invalid bytes become U+FFFD. In a game record they can only be in names and comments.
    """
    text: str = webencodings.decode(data, encoding)[0]
    return text


def standard_input() -> TextIO:
    """Standard input as UTF-8, with any line ends. Call this before anything is read."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)
    return sys.stdin or io.StringIO()


def read_bytes(path: str | os.PathLike[str], limit: int = MAX_TEXT_BYTES) -> bytes:
    """The content of a file or pipe, up to a limit. It is read in pieces, to spare memory."""
    data = bytearray()
    with Path(path).open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            data += piece
            if len(data) > limit:
                raise ValueError(f"{path} is over the limit of {limit >> 20} MB")
    return bytes(data)


def json_lines(content: Mapping[str, object]) -> str:
    """A JSON object with one line per key."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parse_json(
    text: str, what: str, newest: int, parse_float: Callable[[str], float] = float
) -> dict[str, Any]:
    """Read a JSON object whose `format` is a version from 1 to `newest`."""
    try:
        content = json.loads(text, parse_float=parse_float)
    except RecursionError:
        raise ValueError(f"the {what} is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"the {what} is damaged or cut short: {error}") from None
    check_format(content.get("format") if isinstance(content, dict) else None, what, newest)
    return dict(content)


def check_format(version: object, what: str, newest: int) -> None:
    """Refuse a format version other than 1 to `newest`. `what` names the kind of file."""
    if version is None:
        raise ValueError(f"this is no grid_envs {what}: it has no format version")
    if isinstance(version, float) and version.is_integer():  # To JSON, 1.0 and 1 are one number.
        version = int(version)
    if not is_integer(version) or version < 1:
        raise ValueError(
            f"the {what}'s format version must be a whole number such as 1, not {brief(version)}"
        )
    if version > newest:
        raise ValueError(
            f"the {what} has format {brief(version)} and this release reads up to {newest}: "
            "upgrade grid_envs"
        )


def write_arrays(path: str | os.PathLike[str], **arrays: Any) -> None:
    """Write an `.npz` file, all or nothing."""
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: str | os.PathLike[str], what: str, newest: int) -> dict[str, Array]:
    """Read an `.npz` file that has a `format` version. It is checksummed and never unpickled."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                arrays = _unpack(archive)
        except Exception as error:  # Damage surfaces as almost any kind of error.
            raise ValueError(f"{path} is damaged, cut short or no {what}: {error}") from error
    check_format(arrays["format"].tolist() if "format" in arrays else None, what, newest)
    return arrays


def _unpack(archive: zipfile.ZipFile) -> dict[str, Array]:
    if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
        raise ValueError(f"it unpacks to over {MAX_ARRAY_BYTES >> 30} GB")
    return {name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()}


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # Reaching the end is what verifies the checksum.
            raise ValueError(f"{name} is longer than its header says")
    return array
