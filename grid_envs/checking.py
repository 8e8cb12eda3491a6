"""`check`: playing a game's rules as plain Python and then compiled, to find mistakes in them."""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.game import BITS, Game, defines
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.probing import helpers_uncompiled
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.assumptions import forced_move_fault, require_repeatable
from grid_envs.core.validation.compiled_play import compare_compiled
from grid_envs.core.validation.hidden import why_hidden
from grid_envs.core.validation.plain_play import PlainPlay, Transition
from grid_envs.core.validation.symmetry_check import symmetries_of
from grid_envs.errors import RulesError
from grid_envs.support import checks


def check(id: str, episodes: int = 20, /, **options: object) -> None:
    """Play random games, and raise `RulesError` at the first thing that is wrong with the rules.

    The games run as plain Python first, `numba.njit` helpers included, so `print`, a debugger and
    tracebacks work. The compiled rules then have to play the same games alike. If all is well,
    `check` prints whether the game has hidden information.
    """
    count = checks.integer("episodes", episodes, 1)
    chosen = make_options(id, **options)
    every_potential = dict.fromkeys(chosen.game.SHAPING, 1.0)
    chosen = chosen.changed(shaping=every_potential or None)
    game = chosen.game
    with helpers_uncompiled(game):
        plain = PlainPlay(game)
        played = [plain.episode(np.random.default_rng(seed)) for seed in range(count)]
    with _failing_only_compiled():
        rulebook = Rulebook(chosen)
        for episode in played:
            compare_compiled(rulebook, episode)
        findings = _findings(game)
    _warn_if_forfeit_is_better(chosen, played)
    print(f"{id}: random play shows no mistake.", *findings)


def _findings(game: Game) -> list[str]:
    """Run the tests that tools run before they rely on a game, and say what the tools will do."""
    require_repeatable(game)
    if defines(game, "forced_move"):
        fault = forced_move_fault(game)
        if fault is not None:
            raise RulesError(f"{type(game).__name__}.forced_move {fault}")
    findings = [_finding_on_hidden_information(game)]
    refusals = [symmetry.refusal for symmetry in symmetries_of(game) if symmetry.refusal]
    if refusals:
        findings.append(f"AlphaZero learns from no transformed observations where {refusals[0]}.")
    if game.use.observation == BITS:
        findings.append("Its default observation gives each bit of the board.")
    return findings


def _finding_on_hidden_information(game: Game) -> str:
    evidence = why_hidden(game)
    if evidence is not None:
        return (
            f"It has hidden information, since {evidence}, so greedy, mcts, search, analyse and "
            "AlphaZero refuse it."
        )
    if defines(game, "visible") and game.HIDDEN is None:
        raise RulesError(
            f"{type(game).__name__}.visible would go unused, since no seat's observation was seen "
            "to leave anything out: hide the same in observe, and set HIDDEN = True"
        )
    return "Every seat observes all that decides the game."


def _warn_if_forfeit_is_better(options: Options[Game], played: list[list[Transition]]) -> None:
    worst = min(transition.result.rewards.min() for episode in played for transition in episode)
    if options.illegal == "end" and options.reward == "score" and worst < options.illegal_reward:
        warnings.warn(
            f"the rules can give a reward of {worst:g}, so a learner would rather forfeit by an "
            f"illegal move, whose reward is {options.illegal_reward:g}: give illegal_reward a "
            "lower value in DEFAULTS",
            stacklevel=3,
        )


@contextlib.contextmanager
def _failing_only_compiled() -> Iterator[None]:
    """Reword the error that advises `check`, for rules that have just passed as plain Python."""
    try:
        yield
    except RulesError as error:
        cause = error.__cause__
        if cause is None or "grid_envs.check" not in str(error):
            raise
        method = str(error).partition(" ")[0]
        if isinstance(cause, TypeError):
            advice = "A helper may give None in place of a number: return a number such as -1"
        else:
            advice = "If the fault is rare, more episodes may meet it as plain Python"
        raise RulesError(
            f"{method} raised {type(cause).__name__}: {cause}, but only when compiled. {advice}"
        ) from None
