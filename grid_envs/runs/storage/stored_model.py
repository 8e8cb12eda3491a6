"""From a path to the model or weights that it stands for, and what their run says of them."""

import dataclasses
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.runs.storage.checksums import check_played_file
from grid_envs.runs.storage.folder import AGENT_FILES, NETWORK_FILE, RunInfo, read_figures, read_run
from grid_envs.runs.storage.transaction import await_whole
from grid_envs.support.files import RUN_FILE

_PYTORCH = "a PyTorch file, which holds no whole model"
_OTHER_KINDS = {".pt": _PYTORCH, ".pth": _PYTORCH, ".pkl": "a pickle"}

Kind = Literal["SB3 model", "ONNX", "TD weights"]


def stored_file(path: Path) -> Path:
    """The file itself, or the one that plays for a run folder."""
    await_whole(path if path.is_dir() else path.parent)
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing")
    file = _agent_file(path) if path.is_dir() else path
    # The other kinds are archives, whose own checksums are verified as they are read.
    if file.name == NETWORK_FILE and file.with_name(RUN_FILE).is_file():
        check_played_file(file)
    return file


def _agent_file(folder: Path) -> Path:
    for name in AGENT_FILES:
        if (folder / name).exists():
            return folder / name
    read_figures(folder)  # This explains a folder that is no run at all.
    raise FileNotFoundError(f"{folder} holds neither {' nor '.join(AGENT_FILES)}")


def kind_of(file: Path) -> Kind:
    """What a file is meant as. The kinds that can't be played are refused."""
    parts: list[str] = []
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, UnicodeError),
        zipfile.ZipFile(file) as z,
    ):
        parts = z.namelist()
    by_torch = any(part.endswith("/data.pkl") for part in parts)
    suffix = file.suffix.lower()
    if "data" in parts or (suffix == ".zip" and not by_torch):
        return "SB3 model"
    if kind := _PYTORCH if by_torch else _OTHER_KINDS.get(suffix):
        raise ValueError(
            f"{file} is {kind}. Give a run folder, the .zip of an SB3 model's save(), an .onnx "
            "file, or your network itself"
        )
    return "ONNX" if suffix == ".onnx" else "TD weights"


def run_of(file: Path) -> RunInfo | None:
    """The run in whose folder a file lies, if any. Its options are not checked."""
    return read_figures(file.parent) if file.with_name(RUN_FILE).is_file() else None


def run_provenance(file: Path) -> Provenance | None:
    """What a run learnt from, for a file of its folder that doesn't say so itself."""
    if not file.with_name(RUN_FILE).is_file():
        return None
    run = read_run(file.parent)
    provenance = Provenance.of(run.env_id, [make_options(run.env_id, **run.env_options)])
    return dataclasses.replace(provenance, complete=file.name in AGENT_FILES)
