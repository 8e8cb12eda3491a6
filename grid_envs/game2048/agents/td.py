"""Temporal-difference learning of n-tuple weights on 2048 afterstates.

The learner plays greedily by reward + V(afterstate), as in Szubert and Jaśkowski, "Temporal
Difference Learning of N-Tuple Networks for the Game 2048", 2014. It uses the forward view of TD(λ),
with no eligibility traces: after a game, or `_HORIZON` moves of one, it goes back over the
afterstates and moves each value toward its λ-return G. With r the reward of the move to the next
afterstate, and V that afterstate's value after its own update:

    G = r + (1 - λ) * V + λ * G(next)
    weight += rate / features * (G - value)

Temporal coherence scales each weight's step by |sum of its errors| / (sum of its |errors|). Both
that and sharing weights between threads without locks follow Jaśkowski, "Mastering 2048 with
Delayed Temporal Coherence Learning, Multi-Stage Weight Promotion, Redundant Encoding and Carousel
Shaping", 2016. Late starts serve the same end as that paper's carousel shaping, but use no stages.
For `Network`'s optimism, see Guei, Chen and Wu, "Optimistic Temporal Difference Learning for
2048", 2021.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.threads import MAX_THREADS, run_in_slices
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.prng import below, random_bits, seeded_rng_states
from grid_envs.errors import needs_memory
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.network import ABSOLUTE_ERROR_SUM, ERROR_SUM, Network
from grid_envs.game2048.agents.ntuples import Features
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels import lines, moves
from grid_envs.game2048.kernels.batch_step import reset_board
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.pickling import Stored
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

__all__ = ["Learner", "Network"]

_HORIZON = 256  # The most moves that are played before they are learnt from.
_PREFETCH_DISTANCE = 4  # In moves.
_RECENT_POSITIONS = 4096  # Late starts are sampled from so many positions,
_RECENT_EVERY = 64  # which lie so many moves apart.
_INTERRUPT_EVERY = 16_384  # In moves.
_PROBABILITY_STEPS = 1 << 30  # A probability is compared with a random integer below this.

# The entries of `Player.counters`.
_IS_PLAYING = 0  # Whether a game is under way.
_IS_LATE = 1  # Whether that game had a late start.
_SCORE = 2
_PATH_LENGTH = 3
_TOTAL_MOVES = 4  # In all games so far.
_COUNTERS = 5


class Player(NamedTuple):
    """One thread's game, which goes on from call to call."""

    rng_state: Words  # (1,)
    boards: Bytes  # The position, then the afterstate of each direction.
    move_entries: Array  # (DIRECTIONS, features): the table entries of each direction's afterstate
    move_rewards: Ints  # (DIRECTIONS,)
    path_entries: Array  # (_HORIZON, features): the entries of the afterstates not yet learnt from
    path_rewards: Floats  # (_HORIZON,): the reward of the move to each of those afterstates
    recent: Bytes  # (_RECENT_POSITIONS, cells): a ring buffer of positions, for late starts
    counters: Ints


class _Settings(NamedTuple):
    """The settings of one call to `Learner.learn`."""

    learning_rate: float
    td_lambda: float
    late_starts: float


class Learner(Stored):
    """Plays greedily by a network, and improves it by TD(λ) on afterstates.

    Threads share the weights without locks. With one thread a seed fixes the result, and with more
    their updates interleave by chance. The learner's games go on past any `target`, since it would
    otherwise learn to put off the win.

    :param options: The game's options, as for `gym.make`.
    """

    STORED: ClassVar = {"network": "network", "rules": "_rules"}
    NOT_STORED = ("_players",)

    def __init__(
        self, network: Network, env_id: str, seed: int = 0, threads: int = 1, **options: object
    ) -> None:
        checked = make_options(env_id, **options)
        game = checked.game
        if not isinstance(game, Game2048) or game.size != network.size:
            size = f" on size {game.size}" if isinstance(game, Game2048) else ""
            raise ValueError(f"the network is for 2048 on size {network.size}, not {env_id}{size}")
        if checked.starts is not None:
            raise ValueError(
                "TD learning resets its own games: leave out starts, or use late_starts"
            )
        self.network = network
        network.provenance = Provenance.of(env_id, [checked])
        self._rules = game.rules
        threads = checks.integer("threads", threads, 1, MAX_THREADS)
        seed = checks.integer("seed", seed, 0)
        features = len(network.features.offsets)
        self._players = [_new_player(seed + i, game.cells, features) for i in range(threads)]

    def learn(
        self,
        steps: int,
        rate: float = 0.1,
        trace: float = 0,
        coherence: bool = False,
        late_starts: float = 0,
    ) -> Ints:
        """Play `steps` moves in all, and return the scores of the whole games that ended.

        :param rate: The learning rate: the share of a TD error that an update removes.
        :param trace: The λ of TD(λ).
        :param coherence: Use temporal coherence learning, which shrinks each weight's step as the
            weight's errors start to cancel out.
        :param late_starts: The share of games that start from a position of a recent game, which
            spends more moves on large tiles. Their scores are not returned.
        """
        network = self.network
        threads = len(self._players)
        steps = checks.integer("steps", steps, 1)
        settings = _Settings(
            learning_rate=checks.number("rate", rate, 0, 1),
            td_lambda=checks.number("trace", trace, 0, 1),
            late_starts=checks.number("late_starts", late_starts, 0, 1),
        )
        if coherence and network.coherence is None:
            with needs_memory("the number or length of the tuples"):
                network.coherence = np.zeros((len(network.weights), 2), np.float32)
        table = lines.table_for(self._rules)
        # Each thread gets an entry for each of its moves, so there is room for every game's score.
        scores = [np.empty((steps + thread) // threads, np.int64) for thread in range(threads)]

        def play(thread: int, _: int) -> None:
            games = _learn(
                self._rules,
                table,
                network.features,
                network.weights,
                network.coherence if coherence else None,
                self._players[thread],
                settings,
                scores[thread],
            )
            scores[thread] = scores[thread][:games]

        run_in_slices(play, threads, threads)
        return np.concatenate(scores)

    def to_stored(self) -> dict[str, object]:
        return super().to_stored() | {"players": [tuple(player) for player in self._players]}

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._players = [Player(*arrays) for arrays in fields["players"]]


def _new_player(seed: int, cells: int, features: int) -> Player:
    return Player(
        rng_state=seeded_rng_states([seed]),
        boards=np.zeros((1 + DIRECTIONS, cells), np.int8),
        move_entries=np.zeros((DIRECTIONS, features), np.int32),
        move_rewards=np.zeros(DIRECTIONS, np.int64),
        path_entries=np.zeros((_HORIZON, features), np.int32),
        path_rewards=np.zeros(_HORIZON, np.float64),
        recent=np.zeros((_RECENT_POSITIONS, cells), np.int8),
        counters=np.zeros(_COUNTERS, np.int64),
    )


@kernel
def _learn(
    rules: Struct,
    table: Table,
    features: Features,
    weights: Array,
    coherence: Array | None,
    player: Player,
    settings: _Settings,
    scores: Ints,
) -> int:
    """Play `len(scores)` moves. List the whole games' scores there, and return their number."""
    counters = player.counters
    played = 0
    games = 0
    while True:
        if not counters[_IS_PLAYING]:
            _reset(rules, table, player, settings.late_starts)
        if played == len(scores):
            return games
        direction, q_value = _best_move(rules, table, features, weights, player)
        if direction == NO_MOVE or counters[_PATH_LENGTH] == _HORIZON:
            _learn_path(weights, coherence, player, q_value, settings)
        if direction != NO_MOVE:
            _play(rules, table, player, direction)
            played += 1
            if played % _INTERRUPT_EVERY == 0:
                allow_interrupt()
        else:
            counters[_IS_PLAYING] = False
            if not counters[_IS_LATE]:
                scores[games] = counters[_SCORE]
                games += 1


@inline
def _reset(rules: Struct, table: Table, player: Player, late_starts: float) -> None:
    """Begin a new game, or make a late start from the later of two random recent positions."""
    counters = player.counters
    rng_state = player.rng_state
    available = min(counters[_TOTAL_MOVES] // _RECENT_EVERY, _RECENT_POSITIONS)
    is_late = False
    if late_starts > 0 and available > 0:
        sample = below(random_bits(rng_state, 0), _PROBABILITY_STEPS)
        is_late = sample < late_starts * _PROBABILITY_STEPS
    if is_late:
        one = below(random_bits(rng_state, 0), available)
        other = below(random_bits(rng_state, 0), available)
        later = one if _tile_sum(player.recent[one]) > _tile_sum(player.recent[other]) else other
        moves.copy(table, player.recent, later, player.boards, 0)
    else:
        reset_board(rules, table, player.boards, rng_state, 0)
    counters[_IS_PLAYING] = True
    counters[_IS_LATE] = is_late
    counters[_SCORE] = 0


@inline
def _tile_sum(board: Bytes) -> int:
    total = 0
    for cell in range(len(board)):
        if board[cell] > 0:
            total += 1 << board[cell]
    return total


@inline
def _best_move(
    rules: Struct, table: Table, features: Features, weights: Array, player: Player
) -> tuple[int, float]:
    """The best direction and its Q-value, or `NO_MOVE` and 0 once the game is over."""
    boards = player.boards
    legal = moves.legal_directions(rules, table, boards, 0)
    for direction in range(DIRECTIONS):
        if (legal >> direction) & 1:
            reward, _ = moves.afterstate(rules, table, boards, 0, direction, boards, 1 + direction)
            player.move_rewards[direction] = reward
            ntuples.find_entries(features, boards[1 + direction], player.move_entries[direction])
            ntuples.prefetch(weights, player.move_entries[direction])
    # The weights are read in a second pass, which gives the prefetches time to arrive.
    best_direction = NO_MOVE
    best_q_value = 0.0
    for direction in range(DIRECTIONS):
        if (legal >> direction) & 1:
            value = ntuples.total(weights, player.move_entries[direction])
            q_value = player.move_rewards[direction] + value
            if best_direction == NO_MOVE or q_value > best_q_value:
                best_direction = direction
                best_q_value = q_value
    return best_direction, best_q_value


@inline
def _play(rules: Struct, table: Table, player: Player, direction: int) -> None:
    """Make a move that `_best_move` has just evaluated, and add its afterstate to the path."""
    counters = player.counters
    boards = player.boards
    if counters[_TOTAL_MOVES] % _RECENT_EVERY == 0:
        slot = counters[_TOTAL_MOVES] // _RECENT_EVERY % _RECENT_POSITIONS
        moves.copy(table, boards, 0, player.recent, slot)
    step = counters[_PATH_LENGTH]
    for feature in range(player.path_entries.shape[1]):
        player.path_entries[step, feature] = player.move_entries[direction, feature]
    player.path_rewards[step] = player.move_rewards[direction]
    counters[_SCORE] += player.move_rewards[direction]
    counters[_PATH_LENGTH] += 1
    counters[_TOTAL_MOVES] += 1
    moves.copy(table, boards, 1 + direction, boards, 0)
    moves.spawn(rules, table, boards, 0, random_bits(player.rng_state, 0))


@inline
def _learn_path(
    weights: Array, coherence: Array | None, player: Player, target: float, settings: _Settings
) -> None:
    """Move each afterstate's value toward its λ-return, from the latest back, and clear the path.

    :param target: The return of the latest afterstate: the next move's Q-value, or 0 at the end.
    """
    rate_per_weight = settings.learning_rate / player.path_entries.shape[1]
    td_lambda = settings.td_lambda
    for step in range(player.counters[_PATH_LENGTH] - 1, -1, -1):
        entries = player.path_entries[step]
        if coherence is not None:
            ntuples.prefetch(coherence, player.path_entries[max(step - _PREFETCH_DISTANCE, 0)])
        td_error = np.float32(target - ntuples.total(weights, entries))
        change = np.float32(rate_per_weight) * td_error
        for feature in range(len(entries)):
            entry = np.uint32(entries[feature])
            scale = np.float32(1)
            if coherence is not None:
                error_sum = coherence[entry, ERROR_SUM]
                absolute_sum = coherence[entry, ABSOLUTE_ERROR_SUM]
                if absolute_sum > 0:
                    # Threads can lose each other's updates, so the ratio needs a ceiling of 1.
                    scale = min(abs(error_sum) / absolute_sum, scale)
                coherence[entry, ERROR_SUM] = error_sum + td_error
                coherence[entry, ABSOLUTE_ERROR_SUM] = absolute_sum + abs(td_error)
            weights[entry, 0] += scale * change
        value = ntuples.total(weights, entries)
        target = player.path_rewards[step] + (1 - td_lambda) * value + td_lambda * target
    player.counters[_PATH_LENGTH] = 0
