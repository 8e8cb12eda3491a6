"""What a run folder holds, and the format of its `run.json`."""

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from grid_envs.core import consent
from grid_envs.core.agent import agent_class
from grid_envs.core.making import make_options
from grid_envs.core.options import Options
from grid_envs.registry import agent_entry_points
from grid_envs.support import checks, files
from grid_envs.support.plain import plain

RUN_FORMAT = 1
RUN_FILE = files.RUN_FILE
MODEL_FILE = "model.zip"
WEIGHTS_FILE = files.WEIGHTS_FILE
NETWORK_FILE = "network.onnx"  # Of AlphaZero.
AGENT_FILES = (WEIGHTS_FILE, MODEL_FILE, NETWORK_FILE)  # The first that a folder has plays for it.
STATISTICS_FILE = "vecnormalize.pkl"  # Of a model that was trained under SB3's `VecNormalize`.
CURVE_FILE = "curve.png"


@dataclasses.dataclass
class RunInfo:
    """The content of `run.json`.

    :param env_id: With `env_options`, it builds the env that the model expects.
    :param settings: The script's own, which a resumed run keeps.
    :param steps: With `seconds`, how much training there has been, over all sittings.
    :param left: The budget's unspent `steps` or `seconds`, and the `share` of it that they are.
        It is empty once the budget is spent.
    :param curve: Pairs of a number of steps and the mean result of the training games that ended
        just before it. Short games end first, so it rises even if nothing is learnt.
    :param evaluation: The final evaluation, or `None` until there is one.
    :param versions: Of Python and the libraries that it last trained with.
    :param script: The name of the script that began it, if one did and the run says so.
    :param evaluations: The learning curve: the `steps`, `seconds`, `value` and 95% `interval` of
        each evaluation on whole games. The first is from before any learning.
    :param measure: What those values are.
    :param hyperparameters: The algorithm, its network and all its settings, as last trained.
    :param seeds: Those that the model, the env and PyTorch began with.
    :param budget: The `steps` or `seconds` that the whole run was given.
    :param stages: If options changed in training: the `steps` from which each set of them held.
    """

    env_id: str
    env_options: dict[str, Any]
    seed: int
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    steps: int = 0
    seconds: float = 0.0
    left: dict[str, float] = dataclasses.field(default_factory=dict)
    curve: list[list[float]] = dataclasses.field(default_factory=list)
    evaluation: dict[str, Any] | None = None
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    script: str | None = None
    evaluations: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    measure: str = ""
    hyperparameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    seeds: dict[str, Any] = dataclasses.field(default_factory=dict)
    budget: dict[str, float] = dataclasses.field(default_factory=dict)
    stages: list[dict[str, Any]] = dataclasses.field(default_factory=list)


def unspent(unit: str, total: float, spent: float = 0, share: float = 1) -> dict[str, float]:
    """`RunInfo.left` when `spent` of `total` are gone. `total` was `share` of the whole budget."""
    total = min(total, sys.maxsize)  # JSON has no infinity.
    return {unit: total - spent, "share": share * (1 - spent / total)} if spent < total else {}


def holds_model(folder: Path) -> bool:
    return any((folder / name).exists() for name in AGENT_FILES)


def write_run(folder: Path, info: RunInfo) -> None:
    with files.replacing(folder / RUN_FILE) as file:
        file.write(files.json_lines(plain({"format": RUN_FORMAT} | vars(info), str)).encode())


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


def checked_game(env_id: str, options: dict[str, Any]) -> Options[Any]:
    """Check a run's options. Opening a folder starts no program that it names, unless trusted."""
    game = make_options(env_id, **options)
    for opponent in game.opponents:
        name, _, settings = opponent.partition(":") if isinstance(opponent, str) else ("", "", "")
        agent = agent_class(game, name) if name in agent_entry_points(game.family) else None
        runs_code = not agent or (agent.RUNS_CODE and (agent.TEXT_SETTING or "model" in settings))
        if runs_code and not (name and consent.current().trust):
            raise ValueError(
                f"a run's opponent must be a built-in one, not {checks.brief(opponent)}: "
                "pass trust=True or --trust if you trust it"
            )
    return game


def check_same_run(stored: RunInfo, wanted: RunInfo, free: Iterable[str] = ()) -> None:
    """Refuse to resume a run with another game, seed or setting than it has.

    The `free` options may differ, as may those of its stages and `gamma`, which is the learner's.
    """

    def compare(had: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        for name, value in had.items():
            if given.get(name) != value:
                raise ValueError(f"can't resume with {name} {given.get(name)}: the run has {value}")

    compare(
        {"env": stored.env_id, "seed": stored.seed}, {"env": wanted.env_id, "seed": wanted.seed}
    )
    compare(stored.settings, plain(wanted.settings, str))
    games = (checked_game(run.env_id, run.env_options) for run in (stored, wanted))
    staged = (name for stage in stored.stages for name in stage["options"])
    unchecked = dict.fromkeys(["gamma", *free, *staged])
    compare(*(game.as_dict() | unchecked for game in games))


def storable_options(env_id: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options, as `run.json` will give them back."""
    stored = plain_options(options)
    starts = checked_game(env_id, stored).starts  # A file of them may move or change.
    return stored | ({} if starts is None else {"starts": list(starts)})


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Raises `TypeError` for one that JSON can't hold."""
    return {name: plain(value, partial(_refuse, name)) for name, value in options.items()}


def _refuse(option: str, value: object) -> NoReturn:
    kind = "function" if callable(value) else "object"
    name = getattr(value, "__name__", type(value).__name__)
    raise TypeError(
        f"a run folder stores names and numbers, so {option} can't hold the {kind} {name}: "
        "give it to the training env alone, and leave it out of the run's env_options"
    )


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
        content.get("script"),
        [_checked_point(each) for each in content.get("evaluations", [])],
        str(content.get("measure", "")),
        checks.mapping("hyperparameters", content.get("hyperparameters", {})),
        checks.mapping("seeds", content.get("seeds", {})),
        checks.mapping("budget", content.get("budget", {})),
        [_checked_stage(each) for each in content.get("stages", [])],
    )


def _checked_point(given: object) -> dict[str, Any]:
    point = checks.mapping("an entry of evaluations", given)
    for number in (point["steps"], point["seconds"], point["value"], *(point["interval"] or ())):
        checks.number("each figure in evaluations", number)
    return point


def _checked_stage(given: object) -> dict[str, Any]:
    stage = checks.mapping("an entry of stages", given)
    checks.integer("a stage's steps", stage["steps"], 0)
    checks.mapping("a stage's options", stage["options"])
    return stage
