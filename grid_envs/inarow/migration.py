"""Reading what earlier releases stored: states of format 1, positions and other pickles."""

from typing import Any

import numpy as np

from grid_envs.core.batch.state import State
from grid_envs.core.players.agent import RulesAgent
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.turn_machine.turn_batch import PROGRESS
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.inarow.env import InARowEnv
from grid_envs.inarow.game import InARow
from grid_envs.inarow.kernels.moves import STONES, WINNER
from grid_envs.support.arrays import Bytes, Ints


def state(engine: TurnEngine[InARow], old: State) -> list[bytes]:
    """The parts of a state of format 2."""
    *episodes, rng_states, boards, _, moves = old.data[:9]
    counts, turns, seats, winners, starts, deals = (
        np.frombuffer(part, np.int64) for part in old.data[9:15]
    )
    progress = np.zeros(engine.count, PROGRESS)
    progress["moves"], progress["start"], progress["deals"] = counts, starts, deals
    progress["seat"], progress["winner"] = seats, winners
    rows = _positions(
        engine.rulebook, np.frombuffer(boards, np.int8).reshape(len(turns), -1), turns
    )

    times = np.arange(engine.game.cells)
    actions = np.frombuffer(moves, np.int16).reshape(engine.count, -1)
    log = actions[times < counts[:, None]]
    lengths, chances, initial_positions = old.data[-1], bytes(8 * engine.count), b""
    arrays = (array.tobytes() for array in (rows, log))
    return [*episodes, rng_states, lengths, chances, progress.tobytes(), initial_positions, *arrays]


def positions(rulebook: Rulebook[InARow], rows: Bytes) -> Bytes:
    """A simulator's positions. Each began with the turn, the winner, the end and the cells."""
    return _positions(rulebook, rows[:, 3:], rows[:, 0].astype(np.int64))


def _positions(rulebook: Rulebook[InARow], boards: Bytes, turns: Ints) -> Bytes:
    game = rulebook.game
    rows = rulebook.from_shown(boards[:, : game.cells].reshape(-1, *game.size), turns)
    fields = rulebook.fields(rows)
    fields["winner"] = fields["board"][:, STONES, WINNER] - 1
    won = np.flatnonzero(fields["winner"] >= 0)
    fields["scores"][won] = -1 / (game.players - 1)
    fields["scores"][won, fields["winner"][won]] = 1
    return rows


class InARowEngine(TurnEngine[InARow]):
    """Old pickles of envs call `build`, and name `info`."""

    @staticmethod
    def build(options: dict[str, Any], count: int, threads: int) -> TurnEngine[InARow]:
        return TurnEngine[InARow].restore(InARowEnv.FAMILY, options, count, threads)


class GreedyAgent(RulesAgent):
    """Old pickles of agents hold no `method`."""

    method = "greedy"


class InARowOptions(Options[InARow]):
    """Old pickles of simulators hold every option as an attribute, beside cached terms."""

    def __setstate__(self, stored: dict[str, Any]) -> None:
        given = {name: value for name, value in stored.items() if not name.endswith("_terms")}
        vars(self).update(vars(Options.parse(InARowEnv.FAMILY, given)))
