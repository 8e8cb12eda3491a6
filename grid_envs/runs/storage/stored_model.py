"""From a name or a path to the model that it stands for, and what the model's run says of it."""

import dataclasses
import os
import zipfile
from pathlib import Path
from typing import Literal

from grid_envs import pretrained
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.runs.storage.checksums import check_played_file
from grid_envs.runs.storage.folder import AGENT_FILES, NETWORK_FILE, RunInfo, read_figures, read_run
from grid_envs.runs.storage.transaction import await_whole
from grid_envs.support import checks
from grid_envs.support.files import RUN_FILE

Kind = Literal["SB3 model", "ONNX", "TD weights"]


def model_source(model: object) -> object:
    """Return the file that a path stands for. `"pretrained"` and a live model stay as they are."""
    if is_pretrained(model):
        return model
    if isinstance(model, str | os.PathLike):
        return stored_file(Path(model).expanduser())
    if checks.is_integer(model):  # Settings such as `mcts:model=7` parse a folder's name so.
        return stored_file(Path(str(model)))
    return model


def is_pretrained(source: object) -> bool:
    """Return whether this is the name of the pretrained agent. A `Path` never is.

    :raises ValueError: If the working folder has a model of that name, so either could be meant.
    """
    name = pretrained.NAME
    if not isinstance(source, str) or source not in (name, f"{name}:"):
        return False
    model_files = [Path(name), *(Path(name, file) for file in (RUN_FILE, *AGENT_FILES))]
    if source == name and any(file.is_file() for file in model_files):
        raise ValueError(
            f"{name!r} is both a built-in agent and a run folder or file here: "
            f"give './{name}' for the path, or '{name}:' for the agent"
        )
    return True


def stored_file(path: Path) -> Path:
    """Return the file at a path, or the model file of a run folder, once any save has ended."""
    await_whole(path if path.is_dir() else path.parent)
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing")
    file = _model_file_in(path) if path.is_dir() else path
    # The other kinds are archives, whose own checksums are verified as they are read.
    if file.name == NETWORK_FILE and _is_in_run_folder(file):
        check_played_file(file)
    return file


def kind_of(file: Path) -> Kind:
    """Return the kind of model in a file, or raise `ValueError` for a kind that can't play."""
    members = _zip_members(file)
    suffix = file.suffix.lower()
    if "data" in members:
        return "SB3 model"
    if suffix in (".pt", ".pth") or any(member.endswith("/data.pkl") for member in members):
        raise _cannot_play(file, "a PyTorch file, which holds no whole model")
    if suffix == ".pkl":
        raise _cannot_play(file, "a pickle")
    if suffix == ".zip":  # It is damaged, and its reader will say how.
        return "SB3 model"
    return "ONNX" if suffix == ".onnx" else "TD weights"


def run_of(file: Path) -> RunInfo | None:
    """Return the run in whose folder a file lies, if any. The run's options are not checked."""
    return read_figures(file.parent) if _is_in_run_folder(file) else None


def run_provenance(file: Path) -> Provenance | None:
    """Return what a run was trained on, for a file in its folder that doesn't say so itself."""
    if not _is_in_run_folder(file):
        return None
    run = read_run(file.parent)
    provenance = Provenance.of(run.env_id, [make_options(run.env_id, **run.env_options)])
    return dataclasses.replace(provenance, complete=file.name in AGENT_FILES)


def _is_in_run_folder(file: Path) -> bool:
    return file.with_name(RUN_FILE).is_file()


def _model_file_in(folder: Path) -> Path:
    for name in AGENT_FILES:
        if (folder / name).exists():
            return folder / name
    read_figures(folder)  # This explains a folder that is no run at all.
    raise FileNotFoundError(f"{folder} holds neither {' nor '.join(AGENT_FILES)}")


def _zip_members(file: Path) -> list[str]:
    """Return the names in a zip archive, or none if the file can't be read as one."""
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return []


def _cannot_play(file: Path, kind: str) -> ValueError:
    return ValueError(
        f"{file} is {kind}. Give a run folder, the .zip of an SB3 model's save(), an .onnx "
        "file, or your network itself"
    )
