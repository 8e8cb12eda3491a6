"""Measuring one agent over many games."""

import os
import time
import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from grid_envs.core.family_components.metrics import metrics_class
from grid_envs.core.players.agent import name_of
from grid_envs.core.provenance.permissions import permitting
from grid_envs.evaluation.agent_vs_opponents import play_match
from grid_envs.evaluation.batch_runner import SEEDS_APART, Batches, first_seed, step_limit
from grid_envs.evaluation.results import Evaluation
from grid_envs.evaluation.seating import AS_IN_OPTIONS, Seating
from grid_envs.support import checks
from grid_envs.support.console import printable
from grid_envs.support.plain import plain


def evaluate(
    env_id: str,
    agent: object,
    episodes: int = 100,
    seed: int = 0,
    *,
    options: Mapping[str, object] | None = None,
    opponent: object = AS_IN_OPTIONS,
    max_steps: int = 200_000,
    optimum: bool = True,
    progress: bool = False,
    record: str | os.PathLike[str] | None = None,
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> Evaluation:
    """Play `episodes` whole games, and summarise them.

    :param agent: Anything that `agents.make` takes: a name, a path, an SB3 model or a function.
    :param seed: Game `j` is played from the seed `10_000_000 * seed + j`, so evaluations with
        different seeds share no game.
    :param options: The env's options. Unless they fix `seat`, the agent takes each seat in turn.
        It goes through any `starts` in order, and plays each from every seat. With `illegal="end"`,
        an illegal answer forfeits its game instead of raising an error.
    :param opponent: For games with several players: the same as `agent` takes, or a list with
        one for each other seat.
    :param max_steps: Games still going after this many steps are stopped and counted as
        `unfinished`. No 4×4 game lasts that long, but 2048 on a large board hardly ever ends.
    :param optimum: On boards small enough to solve, compare with perfect play.
    :param progress: Show a progress bar on a terminal.
    :param record: A folder that gets a record of every game, numbered in the order of their seeds.
    :param trust: Open model files that need more than the allow-list. They can run any code.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    """
    episodes = checks.integer("episodes", episodes, 1, SEEDS_APART)
    given = checks.mapping("options", {} if options is None else options)
    first = first_seed(seed)
    began = time.perf_counter()
    label = printable(f"evaluating {name_of(agent)}") if progress else None
    with (
        permitting(trust, may_differ, passed_options=given),
        Batches(env_id, episodes, step_limit(max_steps), label, record) as batches,
        Seating(env_id, agent, given, opponent) as seating,
    ):
        game = seating.by_seat()[0]
        metrics = metrics_class(env_id, alone=game.players == 1)(game, optimum)
        results, sampling = play_match(batches, seating, metrics, episodes, first)

    figures: dict[str, object] = {
        "env_id": env_id,
        "env_options": {
            name: plain(value, name_of) for name, value in given.items() if name != "opponent"
        },
        "rules": plain(game.rules(), name_of),
        "agent": name_of(agent),
    }
    if seating.opponent is not None:
        figures["opponent"] = name_of(seating.opponent)
    figures |= {
        "unfinished_runs": seating.unfinished_runs(),
        "episodes": episodes,
        "seed": int(seed),
        "first_seed": first,
        "distinct_games": len(np.unique(results["key"])),
        "exact": sampling.exact,
        "unfinished": int(results["unfinished"].sum()),
        "mean_steps": float(results["steps"].mean()),
        "seconds": round(time.perf_counter() - began, 3),
        **metrics.figures(results, sampling),
    }
    if metrics.solved:
        moves = max(results["steps"].sum(), 1)
        figures["share_of_moves_losing_value"] = float(results["mistakes"].sum() / moves)
    if seating.forfeits:
        figures |= sampling.rate("illegal_rate", results["forfeit"])
    evaluation = Evaluation.with_games(figures, results)
    for caveat in evaluation.caveats():
        warnings.warn(caveat, stacklevel=2)
    return evaluation
