"""The file of a run folder that training resumes from: the network's state and the optimizer's."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import torch

from grid_envs.alphazero.network_state import NetworkState
from grid_envs.errors import is_out_of_memory
from grid_envs.runs.storage.folder import MODEL_FILE
from grid_envs.sb3.models.loading import trained
from grid_envs.sb3.policies.line_policy import LinePolicy
from grid_envs.support import checks
from grid_envs.support.files import check_format

STATE_FILE = "learner.pt"
STATE_FORMAT = 2


class LearnerState(NamedTuple):
    """The content of `learner.pt`.

    :param sizes: The settings of a default network, or None for the user's own.
    :param saves: Names of the saves that it descends from. The last is its own.
    """

    network: NetworkState
    optimizer: dict[str, Any] | None
    sizes: dict[str, int] | None
    steps: int
    saves: list[str]


def write_state(folder: Path, state: LearnerState) -> None:
    content = {
        "format": STATE_FORMAT,
        "network": state.network.weights,
        "value_unit": state.network.value_unit,
        "attributes": state.network.attributes,
        "probe": state.network.probe,
        "optimizer": state.optimizer,
        "sizes": state.sizes,
        "steps": state.steps,
        "saves": state.saves,
    }
    torch.save(content, buffer := io.BytesIO())  # On a file, it hides a full disk's OSError.
    (folder / STATE_FILE).write_bytes(buffer.getbuffer())


def read_state(folder: Path, run_steps: int) -> LearnerState:
    """What `write_state` was given. The file can run no code."""
    path = folder / STATE_FILE
    if not path.exists():
        return _state_of_model(folder, run_steps)
    try:
        content = dict(torch.load(path, "cpu", weights_only=True))
    except Exception as error:  # Damage surfaces as almost any kind of error.
        if is_out_of_memory(error) or isinstance(error, PermissionError):
            raise
        raise ValueError(f"{path} is damaged, cut short or holds more than weights") from error
    check_format(content.get("format"), "learner's state", STATE_FORMAT)
    if content["format"] == 1:
        content |= {"attributes": {}, "probe": None}
    try:
        return _checked(content)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _checked(content: dict[str, Any]) -> LearnerState:
    weights = content["network"]
    tensors = [
        each for each in checks.mapping("network", weights).values() if torch.is_tensor(each)
    ]
    if any(each.isnan().any() for each in tensors):
        raise ValueError("its weights are not finite")
    network = NetworkState(
        weights,
        checks.number("value_unit", content["value_unit"], 1e-30),
        checks.mapping("attributes", content["attributes"]),
        content["probe"],
    )
    sizes = content["sizes"]
    return LearnerState(
        network,
        checks.mapping("optimizer", content["optimizer"]),
        None if sizes is None else checks.mapping("sizes", sizes),
        checks.integer("steps", content["steps"], 0),
        list(content["saves"]),
    )


def _state_of_model(folder: Path, steps: int) -> LearnerState:
    """Version 0.2 stored a `LinePolicy` as an SB3 model."""
    policy = trained(folder).policy if (folder / MODEL_FILE).exists() else None
    if not isinstance(policy, LinePolicy):
        raise ValueError(f"can't resume {folder}: it is no run of AlphaZero, or lacks {STATE_FILE}")
    weights = {f"lines.{name}": value for name, value in policy.state_dict().items()}
    sizes = {name: getattr(policy, name) for name in LinePolicy.SETTINGS}
    return LearnerState(NetworkState(weights, 1.0, {}, None), None, sizes, steps, [])
