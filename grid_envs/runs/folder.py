"""What a run folder holds, and the format of its `run.json`."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from grid_envs.core.agent import agent_class
from grid_envs.core.making import make_options
from grid_envs.core.options import Options
from grid_envs.registry import agent_entry_points
from grid_envs.support import checks, files

RUN_FORMAT = 1
RUN_FILE = "run.json"
MODEL_FILE = "model.zip"
WEIGHTS_FILE = files.WEIGHTS_FILE
CURVE_FILE = "curve.png"


@dataclasses.dataclass
class RunInfo:
    """The content of `run.json`."""

    env_id: str
    env_options: dict[str, Any]
    seed: int
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # The script's own.
    steps: int = 0
    seconds: float = 0.0
    # The budget's unspent `steps` or `seconds`, and the `share` of it that they are.
    left: dict[str, float] = dataclasses.field(default_factory=dict)
    curve: list[list[float]] = dataclasses.field(default_factory=list)  # [steps, mean result]
    evaluation: dict[str, Any] | None = None
    versions: dict[str, str] = dataclasses.field(default_factory=dict)


def write_run(folder: Path, info: RunInfo) -> None:
    with files.replacing(folder / RUN_FILE) as file:
        file.write(files.json_lines({"format": RUN_FORMAT} | dataclasses.asdict(info)).encode())


def read_run(folder: str | os.PathLike[str]) -> RunInfo:
    """Read and check a run folder's `run.json`."""
    path = Path(folder) / RUN_FILE
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a run folder: it has no {RUN_FILE}")
    text = files.decode(files.read_bytes(path))
    try:
        return _checked(files.parse_json(text, "run file", RUN_FORMAT))
    except KeyError as error:
        raise ValueError(f"{path}: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def checked_game(env_id: str, options: dict[str, Any]) -> Options:
    """Check a run's options. Opening a run folder must never start a program that it names."""
    game = make_options(env_id, **options)
    opponents = options.get("opponent", [])
    for opponent in opponents if isinstance(opponents, list) else [opponents]:
        name = opponent.partition(":")[0] if isinstance(opponent, str) else ""
        if name not in agent_entry_points(game.FAMILY) or agent_class(game, name).RUNS_CODE:
            raise ValueError(f"a run's opponent must be a built-in one: {checks.brief(opponent)}")
    return game


def _checked(content: dict[str, Any]) -> RunInfo:
    env_id, options = content["env_id"], checks.mapping("env_options", content["env_options"])
    checked_game(env_id, options)
    left, curve = checks.mapping("left", content.get("left", {})), content.get("curve", [])
    if left and left.keys() not in ({"steps", "share"}, {"seconds", "share"}):
        raise ValueError(f"left must hold a share, and steps or seconds, not {checks.brief(left)}")
    if not (isinstance(curve, list) and all(isinstance(p, list) and len(p) == 2 for p in curve)):
        raise ValueError(f"curve must be a list of [steps, value], not {checks.brief(curve)}")
    evaluation = content.get("evaluation")
    return RunInfo(
        env_id,
        options,
        checks.integer("seed", content["seed"], 0),
        checks.mapping("settings", content.get("settings", {})),
        checks.integer("steps", content["steps"], 0),
        checks.number("seconds", content.get("seconds", 0), 0),
        {name: checks.number(f"left[{name!r}]", amount, 0) for name, amount in left.items()},
        [
            [checks.integer("a curve's step", step, 0), checks.number("a curve's value", value)]
            for step, value in curve
        ],
        None if evaluation is None else checks.mapping("evaluation", evaluation),
        checks.mapping("versions", content.get("versions", {})),
    )
