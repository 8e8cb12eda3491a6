"""What a run folder holds, and the format of its `run.json`."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from grid_envs.core.provenance.fingerprint import KeptRules
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.migrations import run_file
from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.stored_options import MAX_OPTIONS_BYTES, check_stored, checked_game
from grid_envs.support import checks, files
from grid_envs.support.plain import plain

RUN_FORMAT = 1
RUN_FILE = files.RUN_FILE
MODEL_FILE = "model.zip"
WEIGHTS_FILE = files.WEIGHTS_FILE
NETWORK_FILE = "network.onnx"  # AlphaZero writes this one.
AGENT_FILES = (WEIGHTS_FILE, MODEL_FILE, NETWORK_FILE)  # The first that a folder has plays for it.
STATISTICS_FILE = "vecnormalize.pkl"  # A model that was trained under `VecNormalize` has this.
MAX_RUN_BYTES = 8 * MAX_OPTIONS_BYTES  # Stages and the final evaluation repeat the options.


class Point(TypedDict):
    """One evaluation on the learning curve, with the 95% `interval` of its `value`.

    If games had to be stopped, `unfinished` says how many, and `max_steps` after how many steps.
    """

    steps: int
    seconds: float
    value: float
    interval: list[float] | None
    unfinished: NotRequired[int]
    max_steps: NotRequired[int]


class Stage(TypedDict):
    """The values that changed at some number of `steps`. A run's first stage has the earlier ones.

    `options` are a curriculum's, `settings` change `RunInfo.hyperparameters`, `recipe` changes
    `RunInfo.recipe`, and `game` has the differences that `may_differ` allowed.
    """

    steps: int
    options: dict[str, object]
    settings: NotRequired[dict[str, object]]
    recipe: NotRequired[dict[str, object]]
    game: NotRequired[dict[str, object]]


class Measured(TypedDict, total=False):
    """How the points of a learning curve are measured.

    `key` names the figure, such as `"points_rate"`, and `since` is the number of steps from which
    the game has been the same. An `opponent` that is no built-in agent also leaves a digest of its
    moves, `opponent_fingerprint`. `simulations` are those of AlphaZero's search.
    """

    key: str | None
    opponent: object
    opponent_fingerprint: str | None
    since: int
    simulations: int | None


@dataclasses.dataclass
class RunInfo:
    """The content of `run.json`.

    It holds three kinds of settings:

    - `settings` come from `Run(settings=...)`, and never change.
    - `recipe` comes from `--set`, and a script reads it as `run.hyperparameters`. A stage lists its
      changes as `recipe`.
    - `hyperparameters` come from the learner, through `run.settle`. A stage lists their changes as
      `settings`.

    :param env_id: With `env_options`, it builds the env that the model expects.
    :param settings: The script's own settings, such as its policy, which can't change on resuming.
    :param steps: With `seconds`, how much training there has been, however often it was resumed.
    :param left: The budget's unspent `steps` or `seconds`, and their `share` of the whole budget.
        It is empty once the budget is spent.
    :param curve: What stands in for `evaluations` if the model can't be evaluated: pairs of a
        number of steps and the mean result of the training games that ended just before. Short
        games end first, so these means rise even if nothing is learnt.
    :param evaluation: The final evaluation, or `None` until there is one.
    :param versions: The versions of Python and of the libraries that the run last trained with.
    :param script: The name of the script that began the run, if that is known.
    :param evaluations: The learning curve: the `steps`, `seconds`, `value` and 95% `interval` of
        each evaluation on whole games. The first is from before any learning.
    :param measure: What the values of `evaluations` are, such as "mean score".
    :param hyperparameters: The algorithm, its network and all its settings, as last trained.
    :param seeds: The seeds that the model, the env and PyTorch began with.
    :param budget: The `steps` or `seconds` that the whole run was given.
    :param stages: What changed in training, and from which `steps`: a curriculum's `options`, the
        learner's `settings`, the `recipe`, or the `game` by `may_differ`. The first stage has the
        values that the run began with.
    :param rules: The `values` of all rules, defaults included, and for a user's game a
        `fingerprint` of how it plays.
    :param measured: How `evaluations` are measured: the figure's `key`, the `opponent`, the
        steps `since` which the game has been the same, and AlphaZero's `simulations`.
    :param tracking: The `evaluate_every` and `keep` that the run was given.
    :param files: The files that the learner wrote in the last save, if those are known.
    :param checksums: The CRC-32 of each of those files that nothing but a save writes.
    :param command: The command line that began the run, if a script did.
    :param recipe: The latest value of each hyperparameter that the script's `--set` takes.
    :param losses: The learner's mean losses by name, with their `steps`, if it reports any.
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
    evaluations: list[Point] = dataclasses.field(default_factory=list)
    measure: str = ""
    hyperparameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    seeds: dict[str, Any] = dataclasses.field(default_factory=dict)
    budget: dict[str, float] = dataclasses.field(default_factory=dict)
    stages: list[Stage] = dataclasses.field(default_factory=list)
    rules: KeptRules | None = None
    measured: Measured = dataclasses.field(default_factory=Measured)
    tracking: dict[str, int] = dataclasses.field(default_factory=dict)
    files: list[str] | None = None
    checksums: dict[str, int] = dataclasses.field(default_factory=dict)
    command: str | None = None
    recipe: dict[str, Any] = dataclasses.field(default_factory=dict)
    losses: list[dict[str, float]] = dataclasses.field(default_factory=list)


def holds_model(folder: Path) -> bool:
    return any((folder / name).exists() for name in AGENT_FILES)


def holds_run(folder: Path) -> bool:
    """Whether a folder has a `run.json` or a model, which a new run must not overwrite."""
    return (folder / RUN_FILE).exists() or holds_model(folder)


def write_run(folder: Path, info: RunInfo) -> None:
    """Write `run.json`, unless `read_run` would refuse the content."""
    path = folder / RUN_FILE
    content = plain({"format": RUN_FORMAT} | vars(info), str)
    if not info.curve:
        del content["curve"]
    data = files.json_lines(content).encode()
    with _naming_faults(path):
        _checked(content)
        if len(data) > MAX_RUN_BYTES:
            raise ValueError(f"it would be over the limit of {MAX_RUN_BYTES >> 20} MB")
    with files.replacing(path) as file:
        file.write(data)


def read_run(folder: str | os.PathLike[str], *, trust: bool = False) -> RunInfo:
    """Read and check a run folder's `run.json`.

    :param trust: Accept options that name another file or a program.
    """
    info = read_figures(Path(folder))
    with permitting(trust):
        stored_game(Path(folder), info)
    return info


def stored_game(
    folder: Path, info: RunInfo, callers_options: Mapping[str, object] | None = None
) -> Options[Game]:
    """Check the options of a run that was read from a folder, and return its game.

    :param callers_options: A stored option that equals one of these needs no trust.
    """
    with _naming_faults(folder / RUN_FILE):
        check_stored(info.env_id, info.env_options, callers_options)
        if info.rules:
            check_stored(info.env_id, info.rules["values"], callers_options)
        return checked_game(info.env_id, info.env_options)


def read_figures(folder: Path) -> RunInfo:
    """Read `run.json` without checking its options, for a caller that builds no game from them."""
    transaction.await_whole(folder)
    path = folder / RUN_FILE
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a run folder: it has no {RUN_FILE}")
    text = files.decode(files.read_bytes(path, MAX_RUN_BYTES))
    with _naming_faults(path):
        return _checked(run_file.upgrade(files.parse_json(text, "run file", RUN_FORMAT)))


def checked_point(given: object) -> Point:
    point = checks.mapping("an entry of evaluations", given)
    for number in (point["steps"], point["seconds"], point["value"], *(point["interval"] or ())):
        checks.number("each figure in evaluations", number)
    checks.integer("an evaluation's max_steps", point.get("max_steps", 1), 1)
    return cast(Point, point)


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    """Put the file's name in front of any refusal within the block."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{path}: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def _checked(content: Mapping[str, object]) -> RunInfo:
    """Check the content of a `run.json` that has all of today's keys."""

    def mapping(name: str) -> dict[str, Any]:
        return checks.mapping(name, content[name])

    def text(name: str) -> str | None:
        return None if content[name] is None else str(content[name])

    evaluations = [checked_point(point) for point in _list("evaluations", content["evaluations"])]
    saved = content["files"]
    return RunInfo(
        env_id=str(content["env_id"]),
        env_options=mapping("env_options"),
        seed=checks.integer("seed", content["seed"], 0),
        settings=mapping("settings"),
        steps=checks.integer("steps", content["steps"], 0),
        seconds=checks.number("seconds", content["seconds"], 0),
        left=_checked_left(mapping("left")),
        curve=[_checked_pair(pair) for pair in _list("curve", content.get("curve", []))],
        evaluation=None if content["evaluation"] is None else mapping("evaluation"),
        versions=mapping("versions"),
        script=text("script"),
        evaluations=evaluations,
        measure=str(content["measure"]),
        hyperparameters=mapping("hyperparameters"),
        seeds=mapping("seeds"),
        budget=mapping("budget"),
        stages=[_checked_stage(stage) for stage in _list("stages", content["stages"])],
        rules=None if content["rules"] is None else _checked_rules(mapping("rules")),
        measured=_checked_measured(mapping("measured")),
        tracking={name: checks.integer(name, n, 0) for name, n in mapping("tracking").items()},
        files=None if saved is None else transaction.checked_names("files", saved),
        checksums=mapping("checksums"),
        command=text("command"),
        recipe=mapping("recipe"),
        losses=[_checked_losses(row) for row in _list("losses", content["losses"])],
    )


def _list(name: str, value: object) -> list[object]:
    if not isinstance(value, list):
        raise ValueError(f"{name} must be a list, not {checks.brief(value)}")
    return value


def _checked_left(left: Mapping[str, object]) -> dict[str, float]:
    if left and left.keys() not in ({"steps", "share"}, {"seconds", "share"}):
        raise ValueError(f"left must hold a share, and steps or seconds, not {checks.brief(left)}")
    return {name: checks.number(f"left[{name!r}]", amount, 0) for name, amount in left.items()}


def _checked_pair(pair: object) -> list[float]:
    if not (isinstance(pair, list) and len(pair) == 2):
        raise ValueError(f"curve must be a list of [steps, value], not of {checks.brief(pair)}")
    return [checks.integer("a curve's step", pair[0], 0), checks.number("a curve's value", pair[1])]


def _checked_rules(rules: Mapping[str, object]) -> KeptRules:
    fingerprint = rules["fingerprint"]
    return KeptRules(
        values=checks.mapping("the values of rules", rules["values"]),
        observation=str(rules["observation"]),
        fingerprint=None if fingerprint is None else str(fingerprint),
    )


def _checked_measured(measured: Mapping[str, object]) -> Measured:
    checks.integer("the curve's since", measured.get("since", 0), 0)
    return cast(Measured, measured)


def _checked_stage(given: object) -> Stage:
    stage = checks.mapping("an entry of stages", given)
    checks.integer("a stage's steps", stage["steps"], 0)
    checks.mapping("a stage's options", stage["options"])
    for kind in ("settings", "recipe", "game"):
        checks.mapping(f"a stage's {kind}", stage.get(kind, {}))
    return cast(Stage, stage)


def _checked_losses(given: object) -> dict[str, float]:
    row = checks.mapping("an entry of losses", given)
    for number in row.values():
        checks.number("each figure in losses", number)
    return row
