"""Telling whether a run's files are still those that it saved."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from grid_envs.runs.storage.folder import MODEL_FILE, STATISTICS_FILE, RunInfo, read_figures
from grid_envs.support import files

# Programs may write these files again themselves, by `model.save` or `save_model`. A model carries
# its own history and statistics, which are checked instead.
_WITHOUT_CHECKSUM = (MODEL_FILE, STATISTICS_FILE)
_ZIP_START = b"PK\x03\x04"
_PIECE_BYTES = 1 << 20


def checksums(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """Return the `RunInfo.checksums` of some files that have just been written."""
    return {name: _crc(folder / name) for name in names if name not in _WITHOUT_CHECKSUM}


def check_files(folder: Path, info: RunInfo, names: Iterable[str]) -> None:
    """Refuse a damaged or replaced file. A missing file is left to the code that needs it."""
    for name in names:
        path = folder / name
        if not path.is_file():
            continue
        checksum = info.checksums.get(name)
        is_sound = _unpacks(path) if checksum is None else _crc(path) == checksum
        if not is_sound:
            raise ValueError(
                f"{path} is damaged, or is not the file that the run saved: it fails its checksum. "
                "Put that file back, or delete this one if the run can do without it"
            )


def check_played_file(path: Path) -> None:
    """Check one file of a run folder. If a training saves there meanwhile, check the new file."""
    info = read_figures(path.parent)
    while True:
        try:
            return check_files(path.parent, info, [path.name])
        except ValueError:
            latest = read_figures(path.parent)
            if latest.checksums == info.checksums:
                raise
            info = latest


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            crc = zlib.crc32(piece, crc)
    return crc


def _unpacks(path: Path) -> bool:
    """Whether an archive fits its own checksums, which `torch.load`, for one, never looks at."""
    with path.open("rb") as file:
        if file.read(len(_ZIP_START)) != _ZIP_START or not zipfile.is_zipfile(file):
            return True  # The file is no archive, and its own loader reports any damage.
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
            if size > files.MAX_ARRAY_BYTES:
                return True  # Unpacking it could take for ever.
            return archive.testzip() is None
    except Exception:  # Damage surfaces as almost any kind of error.
        return False
