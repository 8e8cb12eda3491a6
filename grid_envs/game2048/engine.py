"""A batch of 2048 games."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from grid_envs.core.engine import Engine, rule_record
from grid_envs.core.episode import ILLEGAL
from grid_envs.core.symmetry import Symmetry, cell_orders
from grid_envs.game2048 import moves, observations, packed, step
from grid_envs.game2048.boards import to_exponents, to_tiles
from grid_envs.game2048.options import MERGES, REWARDS, Options2048
from grid_envs.game2048.rewards import POTENTIALS
from grid_envs.game2048.rules import ACTION_NAMES, DIRECTIONS, DOWN, LEFT, RIGHT, UNDO, UP, slide
from grid_envs.game2048.scene import Scene
from grid_envs.game2048.step import MAX_TILE, NO_ACTION, SCORE, WON
from grid_envs.support.arrays import Array, Bytes, Ints, Struct

DEFAULT_GOAL = 2048

_RULE_FIELDS = [
    *((name, "i8") for name in ("merge", "reward", "blockers", "start_tiles", "goal")),
    ("four_threshold", "i8"),  # A spawn is a 4 if 32 random bits fall below this.
    *((name, "?") for name in ("fixed", "spawn_on_noop", "end_when_full", "goal_ends", "undo")),
]


def compile_rules(options: Options2048) -> tuple[Struct, moves.Table]:
    """The `rules` and `table` that this family's kernels take."""
    merge, fixed = MERGES.index(options.merge), options.blocker_mode == "fixed"
    fast = options.size == (packed.SIDE, packed.SIDE)
    rules = rule_record(
        options,
        _RULE_FIELDS,
        merge=merge,
        reward=REWARDS.index(options.reward),
        blockers=options.blockers,
        start_tiles=options.start_tiles,
        goal=(options.target or DEFAULT_GOAL).bit_length() - 1,
        four_threshold=round(options.four_probability * 2**32),
        fixed=fixed,
        spawn_on_noop=options.spawn_on_noop,
        end_when_full=options.end_when_full,
        goal_ends=options.target is not None,
        undo=options.undo,
    )
    return rules, packed.row_table(merge, fixed) if fast else None


class Engine2048(Engine[Options2048]):
    OPTIONS = Options2048
    START_OPTION = "board"
    ENDED_START = "it is already over, with no legal move or with the target reached"
    KERNEL = step.run
    FLAGS = WON + 1
    COUNTS = 2

    batch: step.Batch

    def __init__(self, options: Options2048, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.action_count = DIRECTIONS + options.undo
        self.rules, self.table = compile_rules(options)
        self.batch = step.new_batch(self.streams, options.cells)
        self._bind()

    def box(self, observation: str) -> spaces.Box:
        return observations.box(self.options, observation)

    @staticmethod
    def info(mask: Bytes, flags: Any, counts: Any) -> dict[str, Any]:
        return {
            "action_mask": mask,
            "score": counts[SCORE],
            "max_tile": counts[MAX_TILE],
            "won": flags[WON],
            "illegal": flags[ILLEGAL],
        }

    def masks(self, games: Ints) -> Bytes:
        bits = self.batch.legal[games].astype(np.uint8)[:, None]
        masks = np.unpackbits(bits, 1, self.action_count, "little").view(np.int8)
        masks[self.episodes.terminated[games]] = 1
        return masks

    def boards(self) -> Ints:
        return to_tiles(self._grids())

    def afterstate(self, game: int, direction: int) -> tuple[Ints, int]:
        after = self.batch.boards[game].copy()
        gain = slide(self.rules, after, direction)
        return to_tiles(after.reshape(self.options.size)), gain

    def symmetries(self) -> list[Symmetry]:
        cols = self.options.size[1]
        by_step = {-cols: UP, 1: RIGHT, cols: DOWN, -1: LEFT}
        found = []
        for cells in cell_orders(*self.options.size):
            right, down = int(cells[0, 1] - cells[0, 0]), int(cells[1, 0] - cells[0, 0])
            directions = [by_step[offset] for offset in (-down, right, down, -right)]
            actions = np.array([*directions, UNDO][: self.action_count])
            planes = np.array([-1, *directions]) + 1
            per_action = self.options.observation == "afterstates"
            found.append(Symmetry(cells, actions, planes if per_action else None))
        return found

    def why_illegal(self, game: int, action: int) -> str:
        if action != UNDO:
            return f"nothing can move {ACTION_NAMES[action]}"
        if self.batch.last_actions[game] == UNDO:
            return "undo can't be played twice in a row"
        return "there is no move to undo"

    def scene(self, game: int) -> Scene:
        last = int(self.batch.last_actions[game])
        return Scene(
            board=to_tiles(self._grids()[game]),
            score=int(self.batch.scores[game]),
            last_move=None if last == NO_ACTION else ACTION_NAMES[last],
            won=bool(self.batch.tops[game] >= self.rules["goal"]),
            illegal=bool(self.episodes.illegal[game]),
            terminated=bool(self.episodes.terminated[game]),
            truncated=bool(self.episodes.truncated[game]),
        )

    def _grids(self) -> Bytes:
        return self.batch.boards.reshape(self.count, *self.options.size)

    def _load(self, games: Ints, position: Any) -> None:
        self.batch.boards[games] = to_exponents(position, self.options)

    def _saved(self) -> Sequence[Array]:
        return [*self.episodes, *self.batch[:-3]]

    def _shaping_term(self, name: str, seats: Ints) -> Array:
        return POTENTIALS[name](self._grids())
