"""Temporal-difference learning of n-tuple weights on 2048 afterstates."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.workers import Workers
from grid_envs.core.making import make_options
from grid_envs.core.streams import draw, seeded_streams
from grid_envs.game2048 import moves
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.network import Network
from grid_envs.game2048.agents.ntuples import Features
from grid_envs.game2048.engine import compile_rules
from grid_envs.game2048.moves import Table
from grid_envs.game2048.options import Options2048
from grid_envs.game2048.rules import DIRECTIONS
from grid_envs.game2048.step import deal
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

__all__ = ["Learner", "Network"]

_HORIZON = 256  # Moves played before they are learned from, latest first.
_AHEAD = 4
_SCORE, _PLAYING, _LENGTH, _FINISHED = range(4)  # Entries of `Player.tally`.


class Player(NamedTuple):
    """One thread's game, which goes on from call to call."""

    stream: Words  # (1,)
    boards: Bytes  # The position, then the afterstate of each direction.
    candidates: Array  # (DIRECTIONS, features): the entries of those afterstates
    offers: Ints  # (DIRECTIONS,): their scores
    path: Array  # (_HORIZON, features): the entries of the afterstates played
    gains: Floats  # (_HORIZON,): the score of the move to each
    tally: Ints


class Learner:
    """Plays greedily by a network and improves it. Threads share the weights without locks.

    With one thread a seed fixes the result. With more, their updates interleave by chance.
    Its games go on past any `target`: otherwise it would learn to put off the win.
    """

    def __init__(
        self, network: Network, env_id: str, seed: int = 0, threads: int = 1, **options: Any
    ) -> None:
        game = make_options(env_id, **options)
        if not isinstance(game, Options2048) or game.size != network.size:
            raise ValueError(f"the network is for 2048 on size {network.size}, not {game.size}")
        self.network = network
        self._rules, self._table = compile_rules(dataclasses.replace(game, target=None))
        threads, features = checks.integer("threads", threads, 1, 1024), network.features
        first = checks.integer("seed", seed, 0)
        self._players = [
            Player(
                seeded_streams([first + thread]),
                np.zeros((1 + DIRECTIONS, game.cells), np.int8),
                np.zeros((DIRECTIONS, len(features.offsets)), np.int32),
                np.zeros(DIRECTIONS, np.int64),
                np.zeros((_HORIZON, len(features.offsets)), np.int32),
                np.zeros(_HORIZON),
                np.zeros(4, np.int64),
            )
            for thread in range(threads)
        ]
        self._workers = Workers(threads, threads)

    def learn(
        self, steps: int, rate: float = 0.1, trace: float = 0, coherence: bool = False
    ) -> Ints:
        """Play `steps` moves in all, and return the scores of the games that ended.

        `rate` is the share of an error that an update removes, and `trace` is TD's λ. With
        `coherence`, each weight's step shrinks as its errors start to cancel out.
        """
        network, threads = self.network, len(self._players)
        steps = checks.integer("steps", steps, 1)
        rate, trace = checks.number("rate", rate, 0, 1), checks.number("trace", trace, 0, 1)
        if coherence and network.coherence is None:
            network.coherence = np.zeros((len(network.weights), 2), np.float32)
        tables = (network.features, network.weights, network.coherence if coherence else None)
        scores = [np.empty((steps + thread) // threads, np.int64) for thread in range(threads)]

        def play(thread: int, _: int) -> int:
            player = self._players[thread]
            _learn(self._rules, self._table, *tables, player, rate, trace, scores[thread])
            scores[thread] = scores[thread][: player.tally[_FINISHED]]
            return 0

        self._workers.run(play)
        return np.concatenate(scores)


@inline
def _best(
    rules: Struct, table: Table, features: Features, weights: Array, player: Player
) -> tuple[int, float]:
    """The best direction and its worth, or -1 and 0 once the game is over."""
    boards, legal = player.boards, moves.legal_directions(rules, table, player.boards, 0)
    for direction in range(DIRECTIONS):
        if (legal >> direction) & 1:
            gain, _ = moves.afterstate(rules, table, boards, 0, direction, boards, 1 + direction)
            player.offers[direction] = gain
            ntuples.find_entries(features, boards[1 + direction], player.candidates[direction])
            ntuples.prefetch(weights, player.candidates[direction])
    choice, best = -1, 0.0
    for direction in range(DIRECTIONS):
        if (legal >> direction) & 1:
            worth = player.offers[direction] + ntuples.total(weights, player.candidates[direction])
            if choice < 0 or worth > best:
                choice, best = direction, worth
    return choice, best


@inline
def _learn_path(
    weights: Array,
    coherence: Array | None,
    player: Player,
    target: float,
    rate: float,
    trace: float,
) -> None:
    """Move each afterstate's value toward what followed it, starting from the latest."""
    share = rate / player.path.shape[1]
    for step in range(player.tally[_LENGTH] - 1, -1, -1):
        entries = player.path[step]
        if coherence is not None:
            ntuples.prefetch(coherence, player.path[max(step - _AHEAD, 0)])
        value = ntuples.total(weights, entries)
        error = np.float32(target - value)
        change = np.float32(share) * error
        for f in range(len(entries)):
            entry, scale = np.uint32(entries[f]), np.float32(1)
            if coherence is not None:
                net, total = coherence[entry, 0], coherence[entry, 1]
                # Threads can lose each other's updates, so the ratio needs a ceiling.
                scale = min(abs(net) / total, scale) if total > 0 else scale
                coherence[entry, 0], coherence[entry, 1] = net + error, total + abs(error)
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
    rate: float,
    trace: float,
    scores: Ints,
) -> None:
    """Play one move for each entry of `scores`, and list the finished games' scores in it."""
    tally, boards, played = player.tally, player.boards, 0
    tally[_FINISHED] = 0
    while True:
        if not tally[_PLAYING]:
            deal(rules, table, boards, player.stream, 0)
            tally[_PLAYING], tally[_SCORE] = True, 0
        if played == len(scores):
            return
        choice, worth = _best(rules, table, features, weights, player)
        if choice < 0 or tally[_LENGTH] == _HORIZON:
            _learn_path(weights, coherence, player, worth, rate, trace)
        if choice < 0:
            scores[tally[_FINISHED]] = tally[_SCORE]
            tally[_FINISHED] += 1
            tally[_PLAYING] = False
            continue
        for f in range(player.path.shape[1]):
            player.path[tally[_LENGTH], f] = player.candidates[choice, f]
        player.gains[tally[_LENGTH]] = player.offers[choice]
        tally[_LENGTH] += 1
        tally[_SCORE] += player.offers[choice]
        moves.copy(table, boards, 1 + choice, boards, 0)
        moves.spawn(rules, table, boards, 0, draw(player.stream, 0))
        played += 1
