"""Reading SB3's model and statistics files safely. SB3's own loaders run any code in them."""

import base64
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.errors import is_out_of_memory
from grid_envs.sb3.models.unpickling import RefusedError, unpickle, unpickle_tensors
from grid_envs.support import checks, files

_PICKLED = ":serialized:"  # SB3 stores an attribute that is no JSON under this key, in base64.


class ModelFile(Mapping[str, Any]):
    """A saved algorithm's attributes by name.

    An attribute is unpickled only when it is asked for. So one that playing doesn't need, such as
    a schedule's function, needs no trust.

    :ivar written: The attributes as JSON, in which a pickled one is a dict that describes it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing")
        with _explaining_damage(path), zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > files.MAX_ARRAY_BYTES:
                raise RefusedError(f"unpacks to over {files.MAX_ARRAY_BYTES >> 30} GB")
            self._parts = archive.namelist()
            self.written = checks.mapping("its data", json.loads(archive.read("data")))

    def __getitem__(self, name: str) -> Any:
        entry = self.written[name]
        if not (isinstance(entry, dict) and _PICKLED in entry):
            return entry
        with _explaining_damage(self.path):
            return unpickle(base64.b64decode(entry[_PICKLED]))

    def __contains__(self, name: object) -> bool:
        return name in self.written

    def __iter__(self) -> Iterator[str]:
        return iter(self.written)

    def __len__(self) -> int:
        return len(self.written)

    def state(self, name: str, device: torch.device | str = "cpu") -> dict[str, Any]:
        """Return the state dict of `"policy"` or `"policy.optimizer"`."""
        if f"{name}.pth" not in self._parts:
            raise ValueError(
                f"{self.path} holds no PyTorch {name}. A model of SBX, or of another library, can "
                "play as a function that calls it"
            )
        with _explaining_damage(self.path), zipfile.ZipFile(self.path) as archive:
            state = unpickle_tensors(archive.read(f"{name}.pth"), device)
            if not isinstance(state, dict):
                raise TypeError(f"its {name} is no state dict")
            return state

    def parameters(self, device: torch.device | str = "cpu") -> dict[str, dict[str, Any]]:
        """Return every state dict, as an algorithm's `set_parameters` takes them."""
        names = [part.removesuffix(".pth") for part in self._parts if part.endswith(".pth")]
        return {name: self.state(name, device) for name in names if name != "pytorch_variables"}


def read_statistics(path: Path, data: bytes | None = None) -> VecNormalize:
    """Return the `VecNormalize` in a file, or in `data` that came out of that file."""
    data = path.read_bytes() if data is None else data
    with _explaining_damage(path, "statistics file"):
        statistics = unpickle(data)
    if not isinstance(statistics, VecNormalize):
        raise ValueError(f"{path} holds no VecNormalize statistics")
    # Pickling a `VecNormalize` deletes these two attributes, and fails if they are missing.
    statistics.class_attributes = {}
    statistics.returns = np.zeros(0)
    return statistics


@contextmanager
def _explaining_damage(path: Path, kind: str = "SB3 model") -> Iterator[None]:
    """Give any failure to read the file at `path` one plain message."""
    try:
        yield
    except RefusedError as error:
        raise ValueError(f"{path} {error}") from error
    except Exception as error:  # Damage surfaces as almost any kind of error.
        if is_out_of_memory(error) or isinstance(error, PermissionError):
            raise
        raise ValueError(f"{path} is damaged, cut short or no {kind}: {error}") from error
