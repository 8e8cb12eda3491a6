"""What a run folder holds, and the format of its `run.json`."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grid_envs.core.provenance.fingerprint import KeptRules
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.options import Options
from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.stored_options import MAX_OPTIONS_BYTES, check_stored, checked_game
from grid_envs.support import checks, files
from grid_envs.support.plain import plain

RUN_FORMAT = 1
RUN_FILE = files.RUN_FILE
MODEL_FILE = "model.zip"
WEIGHTS_FILE = files.WEIGHTS_FILE
NETWORK_FILE = "network.onnx"  # Of AlphaZero.
AGENT_FILES = (WEIGHTS_FILE, MODEL_FILE, NETWORK_FILE)  # The first that a folder has plays for it.
STATISTICS_FILE = "vecnormalize.pkl"  # Of a model that was trained under SB3's `VecNormalize`.
MAX_RUN_BYTES = 8 * MAX_OPTIONS_BYTES  # Stages and the final evaluation repeat the options.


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
    :param stages: If anything changed in training: the `steps` from which a curriculum's `options`,
        other `settings` of the learner, or another `game` by `may_differ` held. The first stage
        has what they began as.
    :param rules: The `values` of all rules, defaults included, and for a user's game a
        `fingerprint` of how it plays.
    :param measured: How `evaluations` are measured: the figure's `key`, the `opponent`, the
        steps `since` which the game has been the same, and AlphaZero's `simulations`. An opponent
        that is no built-in one also leaves an `opponent_fingerprint`.
    :param tracking: The `evaluate_every` and `keep` that the run was given.
    :param files: Those that the learner wrote in the last save, if the run says so.
    :param checksums: The CRC-32 of those among them that nothing but a save writes.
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
    rules: KeptRules | None = None
    measured: dict[str, Any] = dataclasses.field(default_factory=dict)
    tracking: dict[str, int] = dataclasses.field(default_factory=dict)
    files: list[str] | None = None
    checksums: dict[str, int] = dataclasses.field(default_factory=dict)
    command: str | None = None
    recipe: dict[str, Any] = dataclasses.field(default_factory=dict)
    losses: list[dict[str, float]] = dataclasses.field(default_factory=list)


def holds_model(folder: Path) -> bool:
    return any((folder / name).exists() for name in AGENT_FILES)


def write_run(folder: Path, info: RunInfo) -> None:
    """Write `run.json`, unless it is something that `read_run` would refuse."""
    path = folder / RUN_FILE
    content = plain({"format": RUN_FORMAT} | vars(info), str)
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


def stored_game(folder: Path, info: RunInfo, own: Mapping[str, Any] | None = None) -> Options[Any]:
    """The game of a run that was read from a folder. `own` is as for `check_stored`."""
    with _naming_faults(folder / RUN_FILE):
        check_stored(info.env_id, info.env_options, own)
        check_stored(info.env_id, info.rules["values"] if info.rules else {}, own)
        return checked_game(info.env_id, info.env_options)


def read_figures(folder: Path) -> RunInfo:
    """As `read_run`, for a caller that builds no game from it. Its options are not checked."""
    transaction.await_whole(folder)
    path = folder / RUN_FILE
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a run folder: it has no {RUN_FILE}")
    text = files.decode(files.read_bytes(path, MAX_RUN_BYTES))
    with _naming_faults(path):
        return _checked(files.parse_json(text, "run file", RUN_FORMAT))


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    """Say which file a refusal is about."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{path}: it lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def _checked(content: dict[str, Any]) -> RunInfo:
    left = checks.mapping("left", content.get("left", {}))
    curve = content.get("curve", [])
    if left and left.keys() not in ({"steps", "share"}, {"seconds", "share"}):
        raise ValueError(f"left must hold a share, and steps or seconds, not {checks.brief(left)}")
    if not (isinstance(curve, list) and all(isinstance(p, list) and len(p) == 2 for p in curve)):
        raise ValueError(f"curve must be a list of [steps, value], not {checks.brief(curve)}")
    evaluation = content.get("evaluation")
    saved = content.get("files")

    def mapping(name: str) -> dict[str, Any]:
        return checks.mapping(name, content.get(name, {}))

    return RunInfo(
        env_id=content["env_id"],
        env_options=checks.mapping("env_options", content["env_options"]),
        seed=checks.integer("seed", content["seed"], 0),
        settings=mapping("settings"),
        steps=checks.integer("steps", content["steps"], 0),
        seconds=checks.number("seconds", content.get("seconds", 0), 0),
        left={name: checks.number(f"left[{name!r}]", amount, 0) for name, amount in left.items()},
        curve=[
            [checks.integer("a curve's step", step, 0), checks.number("a curve's value", value)]
            for step, value in curve
        ],
        evaluation=None if evaluation is None else mapping("evaluation"),
        versions=mapping("versions"),
        script=content.get("script"),
        evaluations=[checked_point(each) for each in content.get("evaluations", [])],
        measure=str(content.get("measure", "")),
        hyperparameters=mapping("hyperparameters"),
        seeds=mapping("seeds"),
        budget=mapping("budget"),
        stages=[_checked_stage(each) for each in content.get("stages", [])],
        rules=None if content.get("rules") is None else _checked_rules(mapping("rules")),
        measured=mapping("measured"),
        tracking={name: checks.integer(name, n, 0) for name, n in mapping("tracking").items()},
        files=None if saved is None else transaction.checked_names("files", saved),
        checksums=mapping("checksums"),
        command=content.get("command"),
        recipe=mapping("recipe"),
        losses=[checks.mapping("an entry of losses", row) for row in content.get("losses", [])],
    )


def _checked_rules(rules: dict[str, Any]) -> KeptRules:
    return KeptRules(
        values=checks.mapping("the values of rules", rules["values"]),
        observation=rules["observation"],
        fingerprint=rules["fingerprint"],
    )


def checked_point(given: object) -> dict[str, Any]:
    point = checks.mapping("an entry of evaluations", given)
    for number in (point["steps"], point["seconds"], point["value"], *(point["interval"] or ())):
        checks.number("each figure in evaluations", number)
    checks.integer("an evaluation's max_steps", point.get("max_steps", 1), 1)
    return point


def _checked_stage(given: object) -> dict[str, Any]:
    stage = checks.mapping("an entry of stages", given)
    checks.integer("a stage's steps", stage["steps"], 0)
    checks.mapping("a stage's options", stage["options"])
    checks.mapping("a stage's settings", stage.get("settings", {}))
    return stage
