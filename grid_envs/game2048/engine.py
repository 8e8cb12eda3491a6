"""A batch of 2048 games, on a step kernel of their own."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.core.batch import episode
from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import ILLEGAL
from grid_envs.core.batch.reset_options import RequestedStart, checked_board
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.rules.symmetry import Symmetry
from grid_envs.display.scene import Snapshot
from grid_envs.game2048.drawing.scene import Scene
from grid_envs.game2048.game import Game2048, with_scores
from grid_envs.game2048.kernels import batch_step, features, observations
from grid_envs.game2048.kernels.batch_step import MAX_TILE, NO_ACTION, SCORE, WON
from grid_envs.game2048.kernels.rewards import fill_potentials
from grid_envs.game2048.kernels.rules import DIRECTIONS, UNDO, slide
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, struct


class Engine2048(Engine[Game2048]):
    """Games of 2048 under one set of options, as the envs and the agents drive them."""

    KERNEL = batch_step.run
    FLAGS = WON + 1
    info_row_count = MAX_TILE + 1
    FORMAT = 1
    START_OPTIONS = ("board",)
    RESET_ONLY_RULES = ("blockers", "start_tiles")
    SPACE_ADVICE: ClassVar = {"blockers": ", with a list such as blockers=[0]"}
    ENDED_START_REASON = "it is already over, with no legal move or with the target reached"

    def __init__(self, options: Options[Game2048], count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.undo_action = UNDO if self.game.undo else None
        self.batch = batch_step.new_batch(self.rng_states, self.game.cells)
        # The action mask for each value of `batch.legal`, which has a bit for each action.
        every_value = np.arange(2**self.action_count)[:, None]
        self._masks_by_bits = ((every_value >> np.arange(self.action_count)) & 1).astype(np.int8)
        # For each kind of observation, the game that gives that kind, and an example of it.
        self._observers: dict[str, tuple[Game2048, Array]] = {}
        self.apply_options(options)

    def info(self, mask: Bytes, flags: Array, numbers: Array) -> dict[str, Any]:
        return {
            "action_mask": mask,
            "score": numbers[SCORE],
            "max_tile": numbers[MAX_TILE],
            "won": flags[WON],
            "illegal": flags[ILLEGAL],
        }

    def masks(self, games: Ints) -> Bytes:
        every_action = len(self._masks_by_bits) - 1
        bits = np.where(self.episodes.terminated.take(games), every_action, self.batch.legal[games])
        return self._masks_by_bits.take(bits, 0)

    def boards(self) -> Ints:
        return self.game.shown_each(self.batch.boards)

    def positions(self, games: Ints, rulebook: Rulebook[Game2048]) -> Bytes:
        boards = with_scores(self.batch.boards[games], self.batch.scores[games])
        return rulebook.positions(boards, np.zeros(len(games), np.int64))

    def observe(self, games: Ints, observation: str | None = None) -> tuple[Array, Bytes]:
        observation = observation or self.options.observation
        if observation not in self._observers:
            game = dataclasses.replace(self.options, observation=observation).game
            self._observers[observation] = game, game.observation_space().low
        game, example = self._observers[observation]
        rows = np.empty((len(games), example.size), example.dtype)
        observations.observe_all(game.rules, game.table, self.batch.boards[games], rows)
        return rows.reshape(len(games), *example.shape), self.masks(games)

    def afterstate(self, game: int, direction: int) -> tuple[Ints, int]:
        after = self.batch.boards[game].copy()
        gain = slide(self.game.rules, after, direction)
        return self.game.shown(after), gain

    def symmetries(self) -> list[Symmetry]:
        return [self._symmetry(*orders) for orders in self.game.symmetries()]

    def why_illegal(self, game: int, action: int) -> str:
        if action != UNDO:
            return self.game.why_illegal(self.batch.boards[game], 0, action)
        if self.batch.last_actions[game] == UNDO:
            return "undo can't be played twice in a row"
        return "there is no move to undo"

    def scene(self, game: int) -> Scene:
        board = with_scores(self.batch.boards[game], self.batch.scores[game, ...])
        last = int(self.batch.last_actions[game])
        snapshot = Snapshot(
            board=self.game.shown(board),
            legal=self._masks_by_bits[self.batch.legal[game]] == 1,
            players=1,
            turn=0,
            last=None if last == NO_ACTION else last,
            last_name=None if last == NO_ACTION else self.action_name(last),
            scores=(float(self.batch.scores[game]),),
            winner=None,
            illegal=bool(self.episodes.illegal[game]),
            terminated=bool(self.episodes.terminated[game]),
            truncated=bool(self.episodes.truncated[game]),
        )
        return self.game.scene(board, snapshot)

    def _symmetry(self, cells: Ints, actions: Ints) -> Symmetry:
        directions = actions[:DIRECTIONS]
        if self.options.observation == "afterstates":
            return Symmetry(cells, actions, plane_order=np.append(0, 1 + directions))
        if self.options.observation == "features":
            return Symmetry(cells, actions, feature_order=features.order(cells, directions))
        return Symmetry(cells, actions)

    def load_start(self, start: RequestedStart, games: Ints) -> None:
        """Check all the boards at once, and one by one only to name a bad one."""
        listed = games.tolist() if start.each else [0]
        size = self.game.size
        try:
            tiles = checked_board([start.of(game) for game in listed], (len(listed), *size))
            self.batch.boards[games] = self.game.load_each(tiles)[:, : self.game.cells]
        except ValueError:
            for game in listed:
                with start.naming(game):
                    self.game.load(checked_board(start.of(game), size))
            raise

    def apply_options(self, options: Options[Game2048]) -> None:
        starts = np.zeros((len(options.starts or ()), self.game.cells), np.int8)
        for number, probe in self.probe_starts(options):
            starts[number] = probe.batch.boards[0]
        game = options.game
        batch = self.batch._replace(starts=starts)
        uses = {
            "undo": game.undo,
            "starts": len(starts) > 0,
            "shaping": bool(game.use.shaping),
            "logarithm": "log_score" in game.use.reward,
            **{name: name == options.observation for name in game.OBSERVATIONS},
        }
        limits = struct(**episode.limits(options))
        fixed = (Scope("uses", uses), game.rules, limits, game.table, self.episodes, batch)
        kernel = self.build_kernel(self.every_game, self.new_report(), fixed)
        self.batch = batch
        self.install_kernel(options, kernel)
        self._compute_potentials()

    def _compute_potentials(self) -> None:
        game = self.game
        batch = self.batch
        if game.use.shaping:
            fill_potentials(game.rules, game.table, batch.boards, batch.tops, batch.potentials)

    def state_arrays(self) -> list[Array]:
        episodes = self.episodes[:-1]  # The last array, `numbers`, is no part of a state.
        return [*episodes, *self.batch[: batch_step.SAVED], self.lengths]

    def derived_arrays(self) -> list[Array]:
        return [self.batch.potentials]

    def import_games(self, games: Ints, parts: Sequence[bytes]) -> None:
        super().import_games(games, parts)
        self._compute_potentials()

    def boards_seen_by(self, games: Ints, seats: Ints) -> Ints:
        return self.game.shown_each(self.batch.boards.take(games, 0))

    def remember_custom_rewards(self, games: Ints, amounts: Floats) -> None:
        self.batch.last_rewards[games] += amounts
