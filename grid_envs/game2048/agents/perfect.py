"""Perfect 2048 play on small boards, from solutions that are cached on disk."""

import contextlib
import hashlib
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from grid_envs.core.players.agent import Agent, Finding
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
_ROUNDING = 1e-6  # Stored values are 32-bit: moves this close, relatively, are equally good.

_latest: dict[str, Solution] = {}  # At most one, so that agents and evaluation share it.


class Perfect2048Agent(Agent):
    """Maximises the expected score or, with a target, the chance of reaching it."""

    PLAYS = Game2048

    _solved: Game2048 | None = None

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(seed)
        self._solutions: list[Solution] = []

    def check(self, engine: Engine2048) -> None:
        super().check(engine)
        require_solvable(engine.game)

    def choose(self, engine: Engine2048, games: Ints, seeds: Words) -> Ints:
        actions = np.empty(len(games), np.int64)
        pick_each(self.best_moves(engine, games).astype(np.int8), seeds, actions)
        return actions

    def assess(self, engine: Engine2048, seeds: Words, also: int | None = None) -> list[Finding]:
        return ranked_directions(engine, self._move_values(engine, engine.every_game)[0], True)

    def best_moves(self, engine: Engine2048, games: Ints) -> Bools:
        """Which directions lose no value, `(games, 4)`."""
        values = self._move_values(engine, games)
        return np.asarray(values >= values.max(1, keepdims=True) * (1 - _ROUNDING))

    def _move_values(self, engine: Engine2048, games: Ints) -> Floats:
        if self._solved != engine.game:
            self._solver = Solver(engine.game)
            self._solutions, self._solved = [solution(engine.options)], engine.game
        boards = engine.batch.boards[games]
        values = np.full((len(games), DIRECTIONS), np.nan)
        for known in self._solutions:
            values = np.fmax(values, self._solver.move_values(known, boards))
        missing = np.isnan(values).any(1)
        if missing.any():  # A custom board that no new game leads to.
            self._solutions.append(self._solver.solve(boards[missing], progress=True))
            values[missing] = self._solver.move_values(self._solutions[-1], boards[missing])
        return values


def solve(options: Options[Game2048]) -> dict[str, Any]:
    """A new game's expected score or, with a target, the chance of reaching it."""
    if options.starts is not None:
        raise ValueError("solving begins with a new game: leave out starts")
    value, target = solution(options).value, options.game.target
    goal = f"chance of reaching {target}" if target else "expected score"
    return {"measure": f"best {goal}", "value": value, "summary": f"{value:.9g}"}


def cache_folder() -> Path:
    return Path(os.environ.get("GRID_ENVS_CACHE") or user_cache_path("grid_envs", appauthor=False))


def solution(options: Options[Game2048]) -> Solution:
    """The game's solution: from memory, else from the cache, else worked out and cached."""
    solver = Solver(options.game)
    game = repr(sorted(options.rules().items()))
    if game not in _latest:
        _latest.clear()
        digest = hashlib.sha256(game.encode()).hexdigest()[:16]
        path = cache_folder() / f"2048-{solver.game.size[0]}x{solver.game.size[1]}-{digest}.npz"
        found = _cached(path, game)
        if found is None:
            found = solver.solve(progress=True)
            with contextlib.suppress(OSError):  # Without a writable cache we only lose time.
                files.write_arrays(path, format=SOLUTION_FORMAT, game=game, **vars(found))
        _latest[game] = found
    return _latest[game]


def _cached(path: Path, game: str) -> Solution | None:
    try:
        stored = files.read_arrays(path, "solution", SOLUTION_FORMAT)
        if stored["game"].tolist() != game or stored["keys"].shape != stored["values"].shape:
            raise ValueError(f"{path} holds another game's solution")
        return Solution(float(stored["value"]), stored["keys"], stored["values"])
    except OSError:
        return None
    except (KeyError, TypeError, ValueError) as error:
        warnings.warn(f"solving again, since the cache is unusable: {error}", stacklevel=1)
        return None
