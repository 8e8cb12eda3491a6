"""A batch of 2048 games."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from grid_envs.core.engine import Engine, rule_struct
from grid_envs.core.episode import ILLEGAL
from grid_envs.core.symmetry import Symmetry, cell_orders
from grid_envs.game2048 import features, lines, moves, notation, observations, packed, padding, step
from grid_envs.game2048.boards import to_exponents, to_exponents_at_once, to_tiles
from grid_envs.game2048.options import MERGES, Options2048
from grid_envs.game2048.rewards import fill_potentials
from grid_envs.game2048.rules import ACTION_NAMES, DIRECTIONS, DOWN, LEFT, RIGHT, UNDO, UP, slide
from grid_envs.game2048.scene import Scene
from grid_envs.game2048.step import MAX_TILE, NO_ACTION, SCORE, WON
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

DEFAULT_GOAL = 2048

_RULE_FIELDS = [
    *((name, "i8") for name in ("merge", "blockers", "start_tiles")),
    ("goal", "i8"),  # The exponent that wins.
    ("four_threshold", "i8"),  # A spawn is a 4 if 32 random bits fall below this.
    *((name, "?") for name in ("fixed", "spawn_on_noop", "end_when_full", "goal_ends", "undo")),
]


def compile_rules(options: Options2048) -> tuple[Struct, moves.Table]:
    """The `rules` and `table` that this family's kernels take."""
    rules = rule_struct(
        options,
        _RULE_FIELDS,
        merge=MERGES.index(options.merge),
        blockers=options.blockers,
        start_tiles=options.start_tiles,
        goal=(options.target or DEFAULT_GOAL).bit_length() - 1,
        four_threshold=round(options.four_probability * 2**32),
        fixed=options.blocker_mode == "fixed",
        spawn_on_noop=options.spawn_on_noop,
        end_when_full=options.end_when_full,
        goal_ends=options.target is not None,
        undo=options.undo,
    )
    return rules, _row_table(rules) if options.size == (packed.SIDE, packed.SIDE) else None


def _row_table(rules: Struct) -> Words:
    """The packed path's table. Surveys take time to compile, so it has them only if they count."""
    needs_surveys = rules["shaped"] or rules["observation"] == observations.FEATURES
    build = lines.row_table if needs_surveys else packed.row_table
    return build(int(rules["merge"]), bool(rules["fixed"]))


class Engine2048(Engine[Options2048]):
    """Games of 2048 under one set of options, as the envs and the agents drive them."""

    OPTIONS = Options2048
    START_OPTION = "board"
    ENDED_START = "it is already over, with no legal move or with the target reached"
    KERNEL = step.run
    FLAGS = WON + 1
    COUNTS = 2
    SAVED = (
        "streams",
        "boards",
        "previous",
        "legal",
        "scores",
        "tops",
        "last_actions",
        "last_gains",
        "last_rewards",
    )
    SHAPES_IN_KERNEL = True

    batch: step.Batch

    def __init__(self, options: Options2048, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.action_count = DIRECTIONS + options.undo
        self.undo_action = UNDO if options.undo else None
        self.rules, self.table = compile_rules(options)
        is_small = padding.fits(options.size)
        padded = padding.new_padded(_row_table(self.rules), count) if is_small else None
        self.batch = step.new_batch(self.streams, options.cells, self.rules["shaped"], padded)
        bits = np.arange(2**self.action_count)[:, None] >> np.arange(self.action_count)
        self._masks_by_bits = (bits & 1).astype(np.int8)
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
        every_action = len(self._masks_by_bits) - 1
        bits = np.where(self.episodes.terminated.take(games), every_action, self.batch.legal[games])
        return self._masks_by_bits.take(bits, 0)

    def boards(self) -> Ints:
        return to_tiles(self._grids())

    def board_box(self) -> spaces.Box:
        low, high = -int(self.options.blockers > 0), 2 ** min(self.options.top_exponent, 62)
        return spaces.Box(low, high, self.options.size, np.int64)

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        if observation != "features" or self.options.observation == "features":
            return super().observe(games, observation)
        # This engine's kernel writes bytes, and its table may hold no surveys.
        rules, table = compile_rules(dataclasses.replace(self.options, observation="features"))
        out = np.empty((len(games), features.length(self.options.cells)), np.float32)
        observations.observe_all(rules, table, self.batch.boards[games], out)
        return out, self.masks(games)

    def afterstate(self, game: int, direction: int) -> tuple[Ints, int]:
        after = self.batch.boards[game].copy()
        gain = slide(self.rules, after, direction)
        return to_tiles(after.reshape(self.options.size)), gain

    def symmetries(self) -> list[Symmetry]:
        return [self._symmetry(cells) for cells in cell_orders(*self.options.size)]

    def action_name(self, action: int) -> str:
        return notation.action_name(action)

    def parse_action(self, text: str) -> int:
        action = notation.parse_action(text)
        if action >= self.action_count:
            raise ValueError("undo is no action of this game: make it with undo=True")
        return action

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

    def _symmetry(self, cells: Ints) -> Symmetry:
        """Find the old direction behind each new one from the old cells' places in the new grid."""
        cols = self.options.size[1]
        by_offset = {-cols: UP, 1: RIGHT, cols: DOWN, -1: LEFT}
        right, down = int(cells[0, 1] - cells[0, 0]), int(cells[1, 0] - cells[0, 0])
        directions = [by_offset[offset] for offset in (-down, right, down, -right)]
        actions = np.array([*directions, UNDO] if self.options.undo else directions, np.int64)
        if self.options.observation == "afterstates":
            planes = [0, *(1 + direction for direction in directions)]
            return Symmetry(cells, actions, plane_order=np.array(planes, np.int64))
        if self.options.observation == "features":
            return Symmetry(cells, actions, feature_order=features.order(cells, directions))
        return Symmetry(cells, actions)

    def _load(self, games: Ints, position: object) -> None:
        self.batch.boards[games] = to_exponents(position, self.options)

    def _load_each(self, option: str, games: Ints, positions: Any) -> None:
        is_array = isinstance(positions, np.ndarray)
        chosen = positions[games] if is_array else [positions[game] for game in games.tolist()]
        exponents = to_exponents_at_once(chosen, self.options)
        if exponents is None:
            super()._load_each(option, games, positions)  # It names the game at fault.
        else:
            self.batch.boards[games] = exponents

    def _boards_to_pay(self, games: Ints, seats: Ints) -> Ints:
        return to_tiles(self._grids().take(games, 0))

    def _remember_pay(self, games: Ints, amounts: Floats) -> None:
        self.batch.last_rewards[games] += amounts

    def _named_potentials(self, seats: Ints) -> Floats:
        potentials = np.empty(self.count, np.float64)
        fill_potentials(self.rules, self.table, self.batch.boards, self.batch.tops, potentials)
        return potentials

    def _restored(self) -> None:
        if self.batch.potentials is not None:
            self.batch.potentials[:] = self._named_potentials(self.seats())
