"""Files on disk: writes that are all or nothing, and reads with limits and version checks."""

import codecs
import json
import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from grid_envs.support.arrays import Array
from grid_envs.support.checks import brief, is_integer

WEIGHTS_FILE = "weights.npz"  # What a run folder calls the arrays that a family learned.
MAX_TEXT_BYTES = 16 << 20
MAX_ARRAY_BYTES = 8 << 30


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write to a temporary file beside `path`, and rename it over `path` on success."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder, not a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def decode(data: bytes, encoding: str | None = None) -> str:
    """Read text however it was saved: UTF-8 or UTF-16, a BOM, any line ends.

    Bytes in an unknown legacy encoding become U+FFFD. They only occur in names and comments.
    """
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else encoding or "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    with Path(path).open("rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB")
    return data


def json_lines(content: dict[str, Any]) -> str:
    """A JSON object with one line per key."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def parse_json(text: str, what: str, newest: int) -> dict[str, Any]:
    """Read a JSON object whose `format` is a version from 1 to `newest`."""
    try:
        content = json.loads(text)
    except RecursionError:
        raise ValueError(f"the {what} is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"the {what} is damaged or cut short: {error}") from None
    check_format(content.get("format") if isinstance(content, dict) else None, what, newest)
    return dict(content)


def check_format(version: Any, what: str, newest: int) -> None:
    if not is_integer(version) or version < 1:
        raise ValueError(f"this is no grid_envs {what}: it has no format version")
    if version > newest:
        raise ValueError(
            f"the {what} has format {brief(version)} and this release reads up to {newest}: "
            "upgrade grid_envs"
        )


def write_arrays(path: str | os.PathLike[str], **arrays: Any) -> None:
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: str | os.PathLike[str], what: str, newest: int) -> dict[str, Array]:
    """Read an `.npz` file that has a `format` version. It is checksummed and never unpickled."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_ARRAY_BYTES >> 30} GB")
                arrays = {
                    name.removesuffix(".npy"): _read_array(archive, name)
                    for name in archive.namelist()
                }
        except Exception as error:  # Damage surfaces as almost any kind of error.
            raise ValueError(f"{path} is damaged, cut short or no {what}: {error}") from error
    check_format(arrays["format"].tolist() if "format" in arrays else None, what, newest)
    return arrays


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # Reaching the end is what verifies the checksum.
            raise ValueError(f"{name} is longer than its header says")
    return array
