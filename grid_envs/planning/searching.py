"""Monte Carlo tree search over a simulator, guided by the caller's evaluator or by playouts."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.game import NO_MOVE, defines
from grid_envs.core.position import ENDED, PHASE, TURN
from grid_envs.core.streams import draw_each, fresh_streams, seeded_streams
from grid_envs.planning import playouts, selection, tree
from grid_envs.planning.simulator import Simulator, checked_seeds
from grid_envs.planning.states import States
from grid_envs.planning.steps import Steps
from grid_envs.support import checks, memory
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Words

Evaluate = Callable[[Any, Bools], tuple[ArrayLike, ArrayLike]]
"""`evaluate(observations, masks) -> (logits, values)`, over a batch."""

# How far a search's values outweigh the prior. Self-play needs variety and soft targets.
_TRUST_TO_PLAY, _TRUST_TO_LEARN = 1.0, 0.2
_WIDE_GAP = 6.0
_BYTES_AT_ONCE = 2**28  # An agent searches more games than fit in this in turn.


class SearchResult(NamedTuple):
    """What `search` found for each of `n` states.

    :param actions: The move to play, `(n,)`.
    :param policy: The evaluator's policy as the search improved it, `(n, actions)`. It is the
        target to train a network on, and holds none of the noise of `explore`.
    :param values: The return that the seat to move can expect, `(n,)`.
    """

    actions: Ints
    policy: Floats
    values: Floats


def search(
    sim: Simulator,
    states: States,
    evaluate: Evaluate | None,
    simulations: int,
    *,
    seed: int | None = None,
    explore: bool = False,
    discount: float = 1.0,
) -> SearchResult:
    """Grow a tree from every state at once, and choose a move in each.

    Each seat seeks its own reward, and chance follows its exact odds. A result that is proven
    counts as exact, and a tree whose root is proven stops early.

    :param evaluate: `evaluate(observations, masks) -> (logits, values)` gets one batch of
        unfinished positions at a time, at most one from each tree. Logits are `(n, actions)`, and
        need no masking. Values are the rewards still to come: `(n, players)` from the seat to move
        on, or `(n,)` for that seat, in which case the other seats share the opposite. With
        None, each position is judged by a game of random moves.
    :param simulations: How many times each tree is walked. Each walk adds one position.
    :param seed: Breaks ties and draws the noise. State `i` gets `seed + i`.
    :param explore: Sample the moves to try at the root, as self-play needs.
    :param discount: What a reward counts for if it comes one move later, whichever seat moves.
    :raises MemoryError: If the trees would not fit, before any work is done.
    """
    if not isinstance(sim, Simulator):
        raise TypeError(f"sim must be a Simulator, not {checks.brief(sim)}")
    roots, seeds = sim._positions(states), checked_seeds(seed, len(states))
    streams = fresh_streams(len(roots)) if seeds is None else seeded_streams(seeds)
    simulations = checks.integer("simulations", simulations, 1)
    return Search(sim._steps, evaluate, simulations, explore, discount).run(roots, streams)


class Search:
    """A search's checked settings. Its methods take a random stream for each tree.

    :param simulations: None allows as many as fit in the memory for one tree.
    :param positions: The most that the playouts of one tree may visit.
    :param seconds: The most that they may take.
    """

    def __init__(
        self,
        steps: Steps[Any],
        evaluate: Evaluate | None,
        simulations: int | None,
        explore: bool = False,
        discount: float = 1.0,
        positions: float = math.inf,
        seconds: float = math.inf,
    ) -> None:
        if not (evaluate is None or callable(evaluate)):
            raise TypeError(f"evaluate must be a function or None, not {checks.brief(evaluate)}")
        if evaluate is None and steps.payer.pays:
            raise ValueError("playouts can't call a reward or shaping function: give a model")
        self.steps, self._evaluate, book, options = steps, evaluate, steps.book, steps.options
        self._limits = positions, seconds
        self._explore = checks.flag("explore", explore)
        self._discount = checks.number("discount", discount, 0, 1)
        self._decisive = options.reward_terms == ({"outcome": 1}, []) and not options.shaping
        plays_forced = self._decisive and defines(book.game, "forced_move")
        self._forced = book.method("forced_move") if plays_forced else 0
        self._choices = max(book.actions, book.outcomes)
        node_bytes = tree.NODE.itemsize + book.width + 4 * self._choices + 3 * 8 * options.players
        new_nodes = 2 if book.outcomes else 1  # A simulation may add an afterstate as well.
        fitting = min(_BYTES_AT_ONCE // (new_nodes * node_bytes), positions)
        self.simulations = simulations or int(fitting)
        self._capacity = (self.simulations + 1) * new_nodes
        self._tree_bytes = self._capacity * node_bytes

    def choose(self, roots: Bytes, streams: Words) -> Ints:
        """The best moves, for any number of positions."""
        at_once = max(1, _BYTES_AT_ONCE // self._tree_bytes)
        parts = (slice(first, first + at_once) for first in range(0, len(roots), at_once))
        return np.concatenate([self.run(roots[part], streams[part]).actions for part in parts])

    def run(self, roots: Bytes, streams: Words) -> SearchResult:
        self.steps.require_moves(roots)
        forest = self._new_forest(streams)
        with self.steps.book.naming_faults():
            logits, noise, choices = self._plant(forest, roots)
            if self._evaluate is None:
                for each in range(len(roots)):
                    playouts.simulate(forest, each, self.simulations, *self._limits)
            elif len(roots):
                self._simulate(forest, choices.sum(1))
        return _conclude(forest, logits, noise, choices)

    def _new_forest(self, streams: Words) -> tree.Forest:
        book, players, count = self.steps.book, self.steps.options.players, len(streams)
        what = f"the trees of {count:,} states with {self.simulations:,} simulations"
        memory.require(count * self._tree_bytes, what, "simulations, or search fewer states")
        nodes = count * self._capacity
        return tree.Forest(
            book.rules,
            self._capacity,
            self.steps.options.discount,
            self._discount,
            _TRUST_TO_LEARN if self._explore else _TRUST_TO_PLAY,
            self._decisive,
            self._forced,
            self.steps.guide,
            sizes=np.zeros(count, np.int64),
            streams=streams,
            nodes=np.empty(nodes, tree.NODE),
            positions=np.empty((nodes, book.width), np.int8),
            priors=np.empty((nodes, self._choices), np.float32),
            rewards=np.empty((nodes, players)),
            totals=np.empty((nodes, players)),
            worths=np.empty((nodes, players)),
            spare=np.empty(book.width, np.int8),
            paid=np.empty(players),
            odds=np.empty(self._choices),
            ties=np.empty(self._choices, np.int8),
        )

    def _plant(self, forest: tree.Forest, roots: Bytes) -> tuple[Floats, Floats, Bools]:
        """Start the trees. Return the roots' logits, their noise, and the moves worth trying."""
        forced, actions = np.empty(len(roots), np.int64), self.steps.book.actions
        tree.plant(forest, roots, forced)
        nodes = np.arange(len(roots), dtype=np.int64) * forest.capacity
        self._judge(forest, nodes)
        choices = self.steps.book.fields(forest.positions)["legal"][:: forest.capacity]
        choices &= (forced == NO_MOVE)[:, None] | (forced[:, None] == np.arange(actions))
        logits = _open_minded(forest.priors[nodes, :actions], choices)
        noise = _gumbel_noise(forest.streams, actions) if self._explore else np.zeros(logits.shape)
        forest.priors[nodes, :actions] = logits + noise
        tree.take_in_each(forest, nodes)
        return logits, noise, choices

    def _simulate(self, forest: tree.Forest, moves: Ints) -> None:
        """Grow all the trees in step, by one evaluated leaf at a time."""
        # Halving begins with 4 to 16 moves, and with no more than can be looked into.
        widest = min(max(self.simulations // 4, 4), 16)
        widths, plans = np.unique(moves.clip(1, widest), return_inverse=True)
        quotas = np.stack([_quotas(width, self.simulations) for width in widths.tolist()])
        found = np.empty(len(moves), np.int64)
        for quota in quotas.T:
            leaves = found[: selection.select(forest, quota[plans], found)]
            if not len(leaves):
                break
            if self.steps.payer.pays:
                self._pay_functions(forest, leaves)
            self._judge(forest, leaves)
            tree.take_in_each(forest, leaves)

    def _pay_functions(self, forest: tree.Forest, leaves: Ints) -> None:
        nodes, positions = forest.nodes, forest.positions
        parents = nodes["parent"][leaves]
        moved = nodes[np.where(nodes["seat"][parents] == tree.CHANCE, parents, leaves)]
        before, actions = positions[moved["parent"]], moved["action"].astype(np.int64)
        forest.rewards[leaves] += self.steps.pay_functions(before, actions, positions[leaves])

    def _judge(self, forest: tree.Forest, leaves: Ints) -> None:
        """Note the logits and values of those leaves whose games go on."""
        going = leaves[forest.positions[leaves, PHASE] != ENDED]
        if self._evaluate is None:
            for at in going:
                playouts.play_out(forest, at)
        elif len(going):
            positions, players = forest.positions.take(going, 0), len(forest.paid)
            masks = self.steps.book.fields(positions)["legal"].copy()
            answer = self._evaluate(self.steps.observe(positions), masks)
            logits, values = _checked(answer, masks.shape, players)
            seats = (positions[:, TURN, None] + np.arange(players)) % players
            forest.priors[going, : masks.shape[1]] = logits
            forest.totals[going[:, None], seats] = values


def _checked(answer: Any, shape: tuple[int, ...], players: int) -> tuple[Array, Floats]:
    """An evaluator's logits, and its values for every seat from the one to move on."""
    try:
        logits, values = (np.asarray(part).astype(np.float64) for part in answer)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"evaluate must return two arrays, (logits, values), not {checks.brief(answer)}"
        ) from error
    if logits.shape != shape or values.shape not in (shape[:1], (shape[0], players)):
        raise ValueError(
            f"evaluate must return logits of shape {shape} and values of shape "
            f"{shape[:1]} or {(shape[0], players)}, not {logits.shape} and {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError("evaluate returned NaN or infinity as a value")
    zero_sum = [1.0] + [-1 / max(players - 1, 1)] * (players - 1)
    return logits, values if values.ndim == 2 else np.outer(values, zero_sum)


def _gumbel_noise(streams: Words, actions: int) -> Floats:
    """A row for each tree. Adding it to logits and taking the highest ones samples moves."""
    words = draw_each(streams, np.repeat(np.arange(len(streams), dtype=np.int64), actions))
    return -np.log(-np.log(((words >> np.uint64(12)) + 0.5) / 2**52)).reshape(-1, actions)


def _open_minded(logits: Array, choices: Bools) -> Floats:
    """A root's logits, with each move's gap to the best one kept small enough to be overcome.

    A trained policy may rule a move out by a hundred logits, which no finding would make up for.
    Wide gaps are squeezed, and keep their order.
    """
    allowed = np.where(choices, logits, -np.inf)
    with np.errstate(invalid="ignore"):  # The tree refuses the NaN that bad logits lead to.
        gaps = np.minimum(allowed.max(1, keepdims=True) - allowed, 1e9, dtype=np.float64)
    return np.asarray(-np.minimum(gaps, _WIDE_GAP) - np.log1p(np.maximum(gaps - _WIDE_GAP, 0)))


_quotas = functools.lru_cache(maxsize=64)(selection.halving_quotas)


def _conclude(forest: tree.Forest, logits: Floats, noise: Floats, choices: Bools) -> SearchResult:
    """Turn the roots' statistics into moves, policies and values."""
    moves, (means, trusts) = np.zeros(logits.shape, tree.NODE), np.empty((2, len(logits)))
    selection.read_roots(forest, moves, means, trusts)
    roots, visits, solved = forest.nodes[:: forest.capacity, None], moves["visits"], moves["solved"]
    worths, proven = np.where(visits, moves["worth"], means[:, None]), roots["solved"]
    lost = solved & (moves["winner"] != tree.NONE) & (moves["winner"] != roots["seat"])

    # A proven root has only its best moves to choose from, and another has all but the lost ones.
    exact = np.where(solved, worths, -np.inf)
    best = solved & (exact >= exact.max(1, keepdims=True) - tree.SAME_WORTH)
    open_moves = np.where(proven, best, choices & ~lost)
    scores = np.where(open_moves, logits + trusts[:, None] * worths, -np.inf)
    policy = np.where(proven, best, np.exp(scores - scores.max(1, keepdims=True)))
    policy /= policy.sum(1, keepdims=True)

    # Only the moves that lasted to the last stage of halving are known well enough to be played.
    most = np.where(solved, 0, visits).max(1, keepdims=True)
    finalists = open_moves & (solved | (2 * visits >= most))
    actions = np.where(finalists, scores + noise, -np.inf).argmax(1).astype(np.int64)
    return SearchResult(actions, policy, (policy * worths).sum(1))
