"""The value of a whole game under perfect play, for either family."""

from typing import Any

import numpy as np

from grid_envs.agents.perfect2048 import solution
from grid_envs.core.making import make_engine, make_options
from grid_envs.game2048.options import Options2048
from grid_envs.inarow.notation import cell_name
from grid_envs.inarow.opponents import move_values
from grid_envs.inarow.options import require_solvable

_OUTCOMES = {1: "the first player wins", 0: "a draw", -1: "the second player wins"}


def solve(env_id: str, /, **options: Any) -> dict[str, Any]:
    """`value` is the expected score, the chance of the target, or the first player's outcome."""
    game: Any = make_options(env_id, **options)
    answer = {"env_id": env_id, "options": game.game()}
    if isinstance(game, Options2048):
        value = solution(game).value
        goal = f"chance of reaching {game.target}" if game.target else "expected score"
        return answer | {"measure": f"best {goal}", "value": value, "summary": f"{value:.9g}"}
    require_solvable(game.players, game.cells, "solving")
    if game.opening:
        raise ValueError("solving starts from the empty board: it needs opening=0")
    engine: Any = make_engine(env_id, 1, **options | {"opponent": None})
    only = np.zeros(1, np.int64)
    engine.reset(engine.new_report(), only)
    values = move_values(engine, only)[0]
    outcome, best = int(values.max()), np.flatnonzero(values == values.max()).tolist()
    names = " ".join(cell_name(cell, game.size[1]) for cell in best)
    summary = f"{_OUTCOMES[outcome]} (value {outcome}); best first moves: {names}"
    return answer | {
        "measure": "with best play",
        "value": outcome,
        "best_moves": best,
        "summary": summary,
    }
