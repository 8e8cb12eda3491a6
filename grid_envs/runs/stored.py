"""From a path to the model or weights that it stands for, and what their run says of them."""

import dataclasses
import zipfile
from contextlib import suppress
from pathlib import Path

from grid_envs.core.making import make_options
from grid_envs.core.origin import Origin
from grid_envs.runs.folder import MODEL_FILE, WEIGHTS_FILE, RunInfo, read_run
from grid_envs.support.files import RUN_FILE

_PYTORCH = "a PyTorch file, which holds no whole SB3 model"
_OTHER_KINDS = {".pt": _PYTORCH, ".pth": _PYTORCH, ".onnx": "an ONNX file", ".pkl": "a pickle"}


def stored_file(path: Path) -> Path:
    """The file itself, or a run folder's model or weights."""
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing")
    if not path.is_dir():
        return path
    for name in (WEIGHTS_FILE, MODEL_FILE):
        if (path / name).exists():
            return path / name
    read_run(path)  # This explains a folder that is no run at all.
    raise FileNotFoundError(f"{path} holds neither {MODEL_FILE} nor {WEIGHTS_FILE}")


def is_weights(file: Path) -> bool:
    """Whether it is meant as a weights file and not as an SB3 model. Other kinds are refused."""
    parts: list[str] = []
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError),
        zipfile.ZipFile(file) as z,
    ):
        parts = z.namelist()
    if "data" in parts:
        return False
    by_torch = any(part.endswith("/data.pkl") for part in parts)
    if kind := _PYTORCH if by_torch else _OTHER_KINDS.get(file.suffix.lower()):
        raise ValueError(
            f"{file} is {kind}. Give a run folder, the .zip of an SB3 model's save(), or a "
            "function that runs your network"
        )
    return file.suffix.lower() != ".zip"


def run_of(file: Path) -> RunInfo | None:
    """The run in whose folder a file lies, if any."""
    return read_run(file.parent) if file.with_name(RUN_FILE).is_file() else None


def run_origin(file: Path) -> Origin | None:
    """What a run learnt from, for a file of its folder that doesn't say so itself."""
    if (run := run_of(file)) is None:
        return None
    origin = Origin.of(run.env_id, [make_options(run.env_id, **run.env_options)])
    return dataclasses.replace(origin, complete=file.name in (MODEL_FILE, WEIGHTS_FILE))
