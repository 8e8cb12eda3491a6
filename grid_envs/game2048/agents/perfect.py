"""Perfect 2048 play on small boards, from solutions that are cached on disk."""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from grid_envs.core.players.agent import Agent, MoveStats
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import pick_each
from grid_envs.game2048.agents.expectimax import ranked_directions
from grid_envs.game2048.agents.solver import Solution, Solver, require_solvable
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.support import files
from grid_envs.support.arrays import Bools, Floats, Ints, Words

SOLUTION_FORMAT = 1
_ROUNDING = 1e-6  # Stored values are 32-bit, so moves that differ by this share count as equal.

_latest: dict[str, Solution] = {}  # The last game's solution, which agents and metrics share.


class Perfect2048Agent(Agent):
    """Maximises the expected score or, with a target, the chance of reaching it."""

    PLAYS = Game2048
    NOT_STORED = ("_solver", "_solutions")

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed)
        self._forget_solutions()

    def from_stored(self, fields: Mapping[str, object]) -> None:
        super().from_stored(fields)
        self._forget_solutions()

    def check(self, engine: Engine2048) -> None:
        super().check(engine)
        require_solvable(engine.game)

    def choose(self, engine: Engine2048, games: Ints, seeds: Words) -> Ints:
        actions = np.empty(len(games), np.int64)
        pick_each(self.best_moves(engine, games).astype(np.int8), seeds, actions)
        return actions

    def assess(self, engine: Engine2048, seeds: Words, also: int | None = None) -> list[MoveStats]:
        q_values = self._move_values(engine, engine.every_game)[0]
        return ranked_directions(engine, q_values, proven=True)

    def best_moves(self, engine: Engine2048, games: Ints) -> Bools:
        """Which directions lose no value, `(games, 4)`."""
        values = self._move_values(engine, games)
        return np.asarray(values >= values.max(1, keepdims=True) * (1 - _ROUNDING))

    def _forget_solutions(self) -> None:
        self._solver: Solver | None = None
        self._solutions: list[Solution] = []

    def _move_values(self, engine: Engine2048, games: Ints) -> Floats:
        if self._solver is None or self._solver.game != engine.game:
            self._solutions = [solution(engine.options)]
            self._solver = Solver(engine.game)
        boards = engine.batch.boards[games]
        values = np.full((len(games), DIRECTIONS), np.nan)
        for known in self._solutions:
            values = np.fmax(values, self._solver.move_values(known, boards))  # It skips NaN.
        missing = np.isnan(values).any(axis=1)
        if missing.any():  # A custom board that no new game leads to.
            self._solutions.append(self._solver.solve(boards[missing], progress=True))
            values[missing] = self._solver.move_values(self._solutions[-1], boards[missing])
        return values


def solve(options: Options[Game2048]) -> dict[str, object]:
    """A new game's expected score or, with a target, the chance of reaching it."""
    if options.starts is not None:
        raise ValueError("solving begins with a new game: leave out starts")
    value = solution(options).value
    target = options.game.target
    goal = f"chance of reaching {target}" if target else "expected score"
    return {"measure": f"best {goal}", "value": value, "summary": f"{value:.9g}"}


def cache_folder() -> Path:
    return Path(os.environ.get("GRID_ENVS_CACHE") or user_cache_path("grid_envs", appauthor=False))


def solution(options: Options[Game2048]) -> Solution:
    """The game's solution: from memory, else from the cache, else worked out and cached."""
    solver = Solver(options.game)
    rules = repr(sorted(options.rules().items()))
    if rules not in _latest:
        _latest.clear()
        rows, cols = options.game.size
        digest = hashlib.sha256(rules.encode()).hexdigest()[:16]
        path = cache_folder() / f"2048-{rows}x{cols}-{digest}.npz"
        found = _read_cached(path, rules)
        if found is None:
            found = solver.solve(progress=True)
            _write_cached(path, rules, found)
        _latest[rules] = found
    return _latest[rules]


def _write_cached(path: Path, rules: str, found: Solution) -> None:
    with contextlib.suppress(OSError):  # Without a writable cache, only time is lost.
        files.write_arrays(
            path,
            format=SOLUTION_FORMAT,
            game=rules,
            value=found.value,
            keys=found.keys,
            values=found.values,
        )


def _read_cached(path: Path, rules: str) -> Solution | None:
    try:
        stored = files.read_arrays(path, "solution", SOLUTION_FORMAT)
        if stored["game"].tolist() != rules or stored["keys"].shape != stored["values"].shape:
            raise ValueError(f"{path} holds another game's solution")
        return Solution(float(stored["value"]), stored["keys"], stored["values"])
    except OSError:
        return None
    except (KeyError, TypeError, ValueError) as error:
        warnings.warn(f"solving again, since the cache is unusable: {error}", stacklevel=1)
        return None
