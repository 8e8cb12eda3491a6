"""Temporal-difference learning of n-tuple weights on 2048 afterstates."""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.threads import MAX_THREADS, run_in_slices
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.core.rules.prng import below, random_bits, seeded_rng_states
from grid_envs.errors import needs_memory
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.network import NET, TOTAL, Network
from grid_envs.game2048.agents.ntuples import Features
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels import lines, moves
from grid_envs.game2048.kernels.batch_step import deal
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

__all__ = ["Learner", "Network"]

_HORIZON = 256  # Moves played before they are learned from, latest first.
_AHEAD = 4  # How many moves ahead an update prefetches.
_RECENT, _RECENT_EVERY = 4096, 64  # For late starts: so many positions, so many moves apart.
_INTERRUPT_EVERY = 16_384  # Moves.
_NO_MOVE = -1
_ODDS = 1 << 30  # A probability is drawn as a whole number below this.

# Entries of `Player.tally`.
_PLAYING = 0  # Whether a game is under way.
_LATE = 1  # Whether it had a late start.
_SCORE = 2
_LENGTH = 3  # Of the path.
_MOVES = 4  # In all games so far.


class Player(NamedTuple):
    """One thread's game, which goes on from call to call."""

    stream: Words  # (1,)
    boards: Bytes  # The position, then the afterstate of each direction.
    candidates: Array  # (DIRECTIONS, features): the entries of those afterstates
    offers: Ints  # (DIRECTIONS,): their scores
    path: Array  # (_HORIZON, features): the entries of the afterstates played
    gains: Floats  # (_HORIZON,): the score of the move to each
    recent: Bytes  # (_RECENT, cells): a ring of positions that it has played from
    tally: Ints


class Settings(NamedTuple):
    """Those of one call to `Learner.learn`."""

    rate: float
    trace: float
    late_starts: float


class Learner:
    """Plays greedily by a network and improves it. Threads share the weights without locks.

    With one thread a seed fixes the result. With more, their updates interleave by chance.
    Its games go on past any `target`: otherwise it would learn to put off the win.

    :param options: The game's options, as for `gym.make`.
    """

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
                "TD learning deals its own games: leave out starts, or use late_starts"
            )
        self.network = network
        network.provenance = Provenance.of(env_id, [checked])
        self._rules = game.rules
        threads = checks.integer("threads", threads, 1, MAX_THREADS)
        first_seed, features = checks.integer("seed", seed, 0), len(network.features.offsets)
        self._players = [_new_player(first_seed + t, game.cells, features) for t in range(threads)]

    def learn(
        self,
        steps: int,
        rate: float = 0.1,
        trace: float = 0,
        coherence: bool = False,
        late_starts: float = 0,
    ) -> Ints:
        """Play `steps` moves in all, and return the scores of the whole games that ended.

        :param rate: The share of an error that an update removes.
        :param trace: TD's λ.
        :param coherence: Shrink each weight's step as its errors start to cancel out.
        :param late_starts: The share of games that start from a position of a recent game, which
            spends more moves on large tiles. Their scores are not returned.
        """
        network, threads = self.network, len(self._players)
        steps = checks.integer("steps", steps, 1)
        settings = Settings(
            checks.number("rate", rate, 0, 1),
            checks.number("trace", trace, 0, 1),
            checks.number("late_starts", late_starts, 0, 1),
        )
        if coherence and network.coherence is None:
            with needs_memory("the number or length of the tuples"):
                network.coherence = np.zeros((len(network.weights), 2), np.float32)
        table = lines.table_for(self._rules)
        learnt = (network.features, network.weights, network.coherence if coherence else None)
        # A game takes at least one move, so there is room for every score.
        scores = [np.empty((steps + thread) // threads, np.int64) for thread in range(threads)]

        def play(thread: int, _: int) -> None:
            player = self._players[thread]
            ended = _learn(self._rules, table, *learnt, player, settings, scores[thread])
            scores[thread] = scores[thread][:ended]

        run_in_slices(play, threads, threads)
        return np.concatenate(scores)


def _new_player(seed: int, cells: int, features: int) -> Player:
    return Player(
        stream=seeded_rng_states([seed]),
        boards=np.zeros((1 + DIRECTIONS, cells), np.int8),
        candidates=np.zeros((DIRECTIONS, features), np.int32),
        offers=np.zeros(DIRECTIONS, np.int64),
        path=np.zeros((_HORIZON, features), np.int32),
        gains=np.zeros(_HORIZON, np.float64),
        recent=np.zeros((_RECENT, cells), np.int8),
        tally=np.zeros(_MOVES + 1, np.int64),
    )


@inline
def _tile_sum(board: Bytes) -> int:
    total = 0
    for cell in range(len(board)):
        if board[cell] > 0:
            total += 1 << board[cell]
    return total


@inline
def _start(rules: Struct, table: Table, player: Player, late_starts: float) -> None:
    """Begin a new game, or go on from the later of two recent positions."""
    tally, stream = player.tally, player.stream
    kept = min(tally[_MOVES] // _RECENT_EVERY, _RECENT)
    late = (
        late_starts > 0 and kept > 0 and below(random_bits(stream, 0), _ODDS) < late_starts * _ODDS
    )
    if late:
        one, other = below(random_bits(stream, 0), kept), below(random_bits(stream, 0), kept)
        later = one if _tile_sum(player.recent[one]) > _tile_sum(player.recent[other]) else other
        moves.copy(table, player.recent, later, player.boards, 0)
    else:
        deal(rules, table, player.boards, stream, 0)
    tally[_PLAYING], tally[_LATE], tally[_SCORE] = True, late, 0


@inline
def _best(
    rules: Struct, table: Table, features: Features, weights: Array, player: Player
) -> tuple[int, float]:
    """The best direction and its worth, or `_NO_MOVE` and 0 once the game is over."""
    boards, legal = player.boards, moves.legal_directions(rules, table, player.boards, 0)
    for direction in range(DIRECTIONS):
        if (legal >> direction) & 1:
            gain, _ = moves.afterstate(rules, table, boards, 0, direction, boards, 1 + direction)
            player.offers[direction] = gain
            ntuples.find_entries(features, boards[1 + direction], player.candidates[direction])
            ntuples.prefetch(weights, player.candidates[direction])
    choice, best = _NO_MOVE, 0.0
    for direction in range(DIRECTIONS):
        if (legal >> direction) & 1:
            worth = player.offers[direction] + ntuples.total(weights, player.candidates[direction])
            if choice == _NO_MOVE or worth > best:
                choice, best = direction, worth
    return choice, best


@inline
def _play(rules: Struct, table: Table, player: Player, direction: int) -> None:
    """Make a move that `_best` has weighed, and add it to the path."""
    tally, boards = player.tally, player.boards
    if tally[_MOVES] % _RECENT_EVERY == 0:
        moves.copy(table, boards, 0, player.recent, tally[_MOVES] // _RECENT_EVERY % _RECENT)
    for f in range(player.path.shape[1]):
        player.path[tally[_LENGTH], f] = player.candidates[direction, f]
    player.gains[tally[_LENGTH]] = player.offers[direction]
    tally[_SCORE] += player.offers[direction]
    tally[_LENGTH] += 1
    tally[_MOVES] += 1
    moves.copy(table, boards, 1 + direction, boards, 0)
    moves.spawn(rules, table, boards, 0, random_bits(player.stream, 0))


@inline
def _learn_path(
    weights: Array, coherence: Array | None, player: Player, target: float, settings: Settings
) -> None:
    """Move each afterstate's value toward what followed it, starting from the latest."""
    share, trace = settings.rate / player.path.shape[1], settings.trace
    for step in range(player.tally[_LENGTH] - 1, -1, -1):
        entries = player.path[step]
        if coherence is not None:
            ntuples.prefetch(coherence, player.path[max(step - _AHEAD, 0)])
        error = np.float32(target - ntuples.total(weights, entries))
        change = np.float32(share) * error
        for f in range(len(entries)):
            entry, scale = np.uint32(entries[f]), np.float32(1)
            if coherence is not None:
                net, total = coherence[entry, NET], coherence[entry, TOTAL]
                # Threads can lose each other's updates, so the ratio needs a ceiling.
                scale = min(abs(net) / total, scale) if total > 0 else scale
                coherence[entry, NET], coherence[entry, TOTAL] = net + error, total + abs(error)
            weights[entry, 0] += scale * change
        value = ntuples.total(weights, entries)
        target = player.gains[step] + (1 - trace) * value + trace * target
    player.tally[_LENGTH] = 0


@kernel
def _learn(
    rules: Struct,
    table: Table,
    features: Features,
    weights: Array,
    coherence: Array | None,
    player: Player,
    settings: Settings,
    scores: Ints,
) -> int:
    """Play one move for each entry of `scores`. List whole games' scores in it, and count them."""
    tally, played, ended = player.tally, 0, 0
    while True:
        if not tally[_PLAYING]:
            _start(rules, table, player, settings.late_starts)
        if played == len(scores):
            return ended
        direction, worth = _best(rules, table, features, weights, player)
        if direction == _NO_MOVE or tally[_LENGTH] == _HORIZON:
            _learn_path(weights, coherence, player, worth, settings)
        if direction != _NO_MOVE:
            _play(rules, table, player, direction)
            played += 1
            if played % _INTERRUPT_EVERY == 0:
                allow_interrupt()
        else:
            tally[_PLAYING] = False
            if not tally[_LATE]:
                scores[ended] = tally[_SCORE]
                ended += 1
