"""Loading a saved SB3 model to play with. Such files can run code: load only trusted ones."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file


def load_policy(path: Path) -> BasePolicy:
    """The policy of a model saved by any SB3 algorithm, on the CPU."""
    with explaining_damage(path):
        data: Any
        parameters: Any
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        spaces = data["observation_space"], data["action_space"]
        policy: BasePolicy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    return policy


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    """Give any failure to load `path` one plain message."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    try:
        with zipfile.ZipFile(path) as archive:
            if "data" not in archive.namelist():
                raise ValueError("it holds no model data")
        yield
    except Exception as error:  # Damage surfaces as almost any kind of error.
        raise ValueError(f"{path} is damaged, cut short or no SB3 model: {error}") from error
