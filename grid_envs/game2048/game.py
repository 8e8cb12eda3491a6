"""2048 as a `Game`, for the simulator and the search. The step kernel calls the same functions."""

import dataclasses
import functools

import numpy as np
from gymnasium import spaces

from grid_envs.core.rules.game import CHANCE, OVER, Game
from grid_envs.core.rules.symmetry import cell_orders
from grid_envs.display.scene import Snapshot
from grid_envs.game2048.boards import MAX_EXPONENT, to_exponents, to_tiles
from grid_envs.game2048.drawing.scene import Scene
from grid_envs.game2048.kernels import lines, observations, one_board
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rewards import REWARDS, SHAPING
from grid_envs.game2048.kernels.rules import (
    ACTION_NAMES,
    BLOCKER,
    DIRECTIONS,
    DOWN,
    EMPTY,
    LEFT,
    MAX_SIDE,
    MERGES,
    RIGHT,
    UNDO,
    UP,
)
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct, struct

BLOCKER_MODES = ("sliding", "fixed")
DEFAULT_GOAL = 2048

_MAX_BLOCKER_CHOICES = 64
_KEYS = "wdsau"  # In the order of the actions.
_ACTIONS = {name: action for names in (ACTION_NAMES, _KEYS) for action, name in enumerate(names)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Game2048(Game):
    """The rules of 2048. `Grid2048Env` says what each field means.

    A board is one int8 row: the cells' exponents, then the eight bytes of the score. Outcome
    `2 * cell` of chance is a 2 on that cell, and `2 * cell + 1` is a 4. Undo needs more than a
    board, so only `Engine2048` plays it.
    """

    players = 1
    OBSERVATIONS = observations.NAMES
    REWARDS = REWARDS
    SHAPING = SHAPING
    CHECKED = False

    size: tuple[int, int] = (4, 4)
    start_tiles: int = 2
    four_probability: float = 0.1
    merge: str = "classic"
    blockers: int | tuple[int, ...] = 0
    blocker_mode: str = "sliding"
    spawn_on_noop: bool = False
    end_when_full: bool = False
    target: int | None = None
    undo: bool = False

    def __post_init__(self) -> None:
        checked = {
            "size": checks.board_size(self.size, 2, MAX_SIDE),
            "start_tiles": checks.integer("start_tiles", self.start_tiles, 1),
            "four_probability": checks.number("four_probability", self.four_probability, 0, 1),
            "merge": checks.choice("merge", self.merge, MERGES),
            "blockers": _checked_blockers(self.blockers),
            "blocker_mode": checks.choice("blocker_mode", self.blocker_mode, BLOCKER_MODES),
            "spawn_on_noop": checks.flag("spawn_on_noop", self.spawn_on_noop),
            "end_when_full": checks.flag("end_when_full", self.end_when_full),
            "target": _checked_target(self.target),
            "undo": checks.flag("undo", self.undo),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)  # The dataclass is frozen.
        blockers = max(self.blocker_counts)
        if self.start_tiles + blockers >= self.cells:
            raise ValueError(
                f"start_tiles + blockers must leave a cell empty, so be at most {self.cells - 1} "
                f"for size {self.size[0]}x{self.size[1]}, not {self.start_tiles} + {blockers}"
            )
        if self.use.opening:
            raise ValueError("2048 takes no opening: its games already start at random")

    @property
    def cells(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def blocker_counts(self) -> tuple[int, ...]:
        """The numbers of blockers that a reset samples from."""
        return self.blockers if isinstance(self.blockers, tuple) else (self.blockers,)

    @property
    def top_exponent(self) -> int:
        """No tile can pass 2 to this power: building it takes every cell and a spawned 4."""
        return self.cells + 1

    @property
    def goal(self) -> int:
        """The exponent that wins."""
        return (self.target or DEFAULT_GOAL).bit_length() - 1

    @functools.cached_property
    def rules(self) -> Struct:
        """The rules, observation and reward weights, as the struct that 2048's kernels take."""
        use = self.use
        counts = self.blocker_counts
        return struct(
            rows=self.size[0],
            cols=self.size[1],
            merge=MERGES.index(self.merge),
            blockers=min(counts),
            blocker_choices=len(counts),
            blocker_counts=np.resize(counts, _MAX_BLOCKER_CHOICES),
            start_tiles=self.start_tiles,
            goal=self.goal,
            four_threshold=round(self.four_probability * 2**32),  # For 32 random bits.
            observation=self.OBSERVATIONS.index(use.observation) if use.observation else 0,
            reward_weights=np.array([use.reward.get(name, 0) for name in self.REWARDS], float),
            shaping_weights=np.array([use.shaping.get(name, 0) for name in self.SHAPING], float),
            fixed=self.blocker_mode == "fixed",
            spawn_on_noop=self.spawn_on_noop,
            end_when_full=self.end_when_full,
            goal_ends=self.target is not None,
            undo=self.undo,
        )

    @functools.cached_property
    def table(self) -> Table:
        """The packed path's table, with line statistics if the observation or shaping needs any."""
        with_stats = bool(self.use.shaping) or self.use.observation == "features"
        return lines.table_for(self.rules, with_stats)

    @property
    def stats_table(self) -> Table:
        """The packed path's table with line statistics, which the shaping terms always need."""
        return lines.table_for(self.rules, with_stats=True)

    # The rules.

    def start(self) -> Bytes:
        return np.zeros(self.cells + one_board.SCORE_BYTES, np.int8)

    @property
    def START_CHANCES(self) -> int:  # type: ignore[override]
        """The chance events of a reset: the first tiles, then the blockers that every game has."""
        return self.start_tiles + min(self.blocker_counts)

    def action_count(self) -> int:
        return DIRECTIONS + 1 if self.undo else DIRECTIONS

    def legal(self, board: Bytes, seat: int, mask: Bools) -> None:
        bits = one_board.playable(self.rules, self.table, board)
        for direction in range(DIRECTIONS):
            mask[direction] = (bits >> direction) & 1

    def play(self, board: Bytes, seat: int, action: int, rewards: Floats) -> int:
        rewards[0] += one_board.slide(self.rules, self.table, board, action)
        return CHANCE

    def chance_count(self) -> int:
        return 2 * self.cells

    def odds(self, board: Bytes, seat: int, odds: Floats) -> None:
        for cell in range(self.cells):
            is_empty = board[cell] == EMPTY  # It is multiplied, so that the loop has no branch.
            odds[2 * cell] = is_empty * (1 - self.four_probability)
            odds[2 * cell + 1] = is_empty * self.four_probability

    def resolve(self, board: Bytes, seat: int, outcome: int, rewards: Floats) -> int:
        ended, reward = one_board.place(self.rules, self.table, board, outcome)
        rewards[0] += reward
        return OVER if ended else 0

    def info(self, boards: Bytes) -> dict[str, Array]:
        """The game's own part of the `info` that reward functions get."""
        tops = boards[:, : self.cells].max(1).astype(np.int64)
        scores = boards[:, self.cells :].copy().view(np.int64)[:, 0]
        return {"score": scores, "max_tile": 1 << tops, "won": tops >= self.goal}

    # What a learner sees.

    def observation_space(self) -> spaces.Box:
        lowest = BLOCKER if self.blockers else EMPTY
        return observations.box(self.rules["observation"], self.size, lowest, self.top_exponent)

    def observe(self, board: Bytes, seat: int, out: Array) -> None:
        one_board.observe(self.rules, self.table, board, out)

    def empty(self, board: Bytes, seat: int) -> float:
        return one_board.shaping_terms(self.rules, self.stats_table, board)[0]

    def monotonic(self, board: Bytes, seat: int) -> float:
        return one_board.shaping_terms(self.rules, self.stats_table, board)[1]

    def corner(self, board: Bytes, seat: int) -> float:
        return one_board.shaping_terms(self.rules, self.stats_table, board)[2]

    def smooth(self, board: Bytes, seat: int) -> float:
        return one_board.shaping_terms(self.rules, self.stats_table, board)[3]

    def symmetries(self) -> list[tuple[Ints, Ints]]:
        return [(cells, self._turned_actions(cells)) for cells in cell_orders(*self.size)]

    def _turned_actions(self, cells: Ints) -> Ints:
        """For each action on a transformed board, the same action on the original board.

        `cells` holds the original index of each cell. The step from one of them to its neighbour
        tells which original direction now points right, and which points down.
        """
        cols = self.size[1]
        by_offset = {-cols: UP, 1: RIGHT, cols: DOWN, -1: LEFT}
        right = int(cells[0, 1] - cells[0, 0])
        down = int(cells[1, 0] - cells[0, 0])
        directions = [by_offset[offset] for offset in (-down, right, down, -right)]
        return np.array([*directions, UNDO] if self.undo else directions, np.int64)

    # Boards as users give and read them.

    def shown(self, board: Bytes) -> Ints:
        return to_tiles(board[..., : self.cells]).reshape(*board.shape[:-1], *self.size)

    def shown_space(self) -> spaces.Box:
        lowest = BLOCKER if self.blockers else EMPTY
        return spaces.Box(lowest, 2 ** min(self.top_exponent, 62), self.size, np.int64)

    def load(self, shown: Ints) -> Bytes:
        tiles = shown.reshape(*shown.shape[:-2], self.cells)
        exponents = to_exponents(tiles, self.blocker_counts, self.top_exponent)
        return with_scores(exponents, np.zeros(shown.shape[:-2], np.int64))

    def shown_each(self, boards: Bytes) -> Ints:
        return self.shown(boards)

    def load_each(self, shown: Ints) -> Bytes:
        return self.load(shown)

    # Text and pictures.

    def action_name(self, action: int) -> str:
        return ACTION_NAMES[action]

    def parse_action(self, text: str) -> int:
        """Read a direction, `undo`, or one of the keys W, A, S, D and U, in either case."""
        action = _ACTIONS.get(text.strip().lower())
        if action is None:
            raise ValueError(
                f"{checks.brief(text)} is no move: use up, right, down or left, "
                "or the keys w, a, s or d"
            )
        if action >= self.action_count():
            raise ValueError("undo is no action of this game: make it with undo=True")
        return action

    def why_illegal(self, board: Bytes, seat: int, action: int) -> str:
        return f"nothing can move {ACTION_NAMES[action]}"

    def scene(self, board: Bytes, snapshot: Snapshot) -> Scene:
        info = self.info(board[None])
        return Scene(**vars(snapshot), score=info["score"].item(), won=info["won"].item())


def with_scores(exponents: Bytes, scores: Ints) -> Bytes:
    """Boards of `Game2048`, from their cells `(..., cells)` and their scores `(...)`."""
    return np.concatenate([exponents, scores[..., None].view(np.int8)], axis=-1)


def _checked_blockers(blockers: object) -> int | tuple[int, ...]:
    if not isinstance(blockers, list | tuple | range):
        return checks.integer("blockers", blockers, 0)
    checks.integer("the length of a list of blockers", len(blockers), 1, _MAX_BLOCKER_CHOICES)
    return tuple(checks.integer("each of blockers", count, 0) for count in blockers)


def _checked_target(target: object) -> int | None:
    if target is None:
        return None
    problem = (
        f"target must be None or a power of two from 8 to 2**{MAX_EXPONENT}, "
        f"not {checks.brief(target)}"
    )
    if not checks.is_integer(target):
        raise TypeError(problem)
    tile = int(target)
    if not 8 <= tile <= 2**MAX_EXPONENT or tile.bit_count() != 1:
        raise ValueError(problem)
    return tile
