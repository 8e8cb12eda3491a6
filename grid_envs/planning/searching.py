"""Monte Carlo tree search over a simulator, guided by the caller's evaluator."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.typing import ArrayLike

from grid_envs.core.dynamics import NO_MOVE
from grid_envs.core.streams import fresh_streams, seeded_streams
from grid_envs.errors import IllegalMoveError
from grid_envs.planning import selection, tree
from grid_envs.planning.simulator import Simulator
from grid_envs.planning.states import States
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats, Ints, Words

Evaluate = Callable[[Any, Bools], tuple[ArrayLike, ArrayLike]]
"""`evaluate(observations, masks) -> (logits, values)`, over a batch."""

# How far a search's values outweigh the prior. Self-play needs variety and soft targets.
_TRUST_TO_PLAY, _TRUST_TO_LEARN = 1.0, 0.2
_WIDE_GAP = 6.0
_MAX_NODES = 2**31 - 1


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
    evaluate: Evaluate,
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
        on, or `(n,)` for that seat, in which case the other seats share the opposite.
    :param simulations: How many times each tree is walked. Each walk adds one position.
    :param seed: Breaks ties and draws the noise. State `i` gets `seed + i`.
    :param explore: Sample the moves to try at the root, as self-play needs.
    :param discount: What a reward counts for if it comes one move later, whichever seat moves.
    :raises MemoryError: If the trees would not fit, before any work is done.
    """
    if not isinstance(sim, Simulator):
        raise TypeError(f"sim must be a Simulator, not {checks.brief(sim)}")
    roots = sim._positions(states)
    if seed is None:
        streams = fresh_streams(len(roots))
    else:
        first = checks.integer("seed", seed, 0)
        streams = seeded_streams(list(range(first, first + len(roots))))
    return Search(sim, evaluate, simulations, explore, discount).run(roots, streams)


class Search:
    """A search's checked settings. `run` takes a random stream for each tree."""

    def __init__(
        self, sim: Simulator, evaluate: Evaluate, simulations: int, explore: bool, discount: float
    ) -> None:
        if not callable(evaluate):
            raise TypeError(f"evaluate must be a function, not {checks.brief(evaluate)}")
        self._sim, self._dynamics, self._evaluate = sim, sim._dynamics, evaluate
        self.simulations = checks.integer("simulations", simulations, 1)
        self._explore = checks.flag("explore", explore)
        self._discount = checks.number("discount", discount, 0, 1)
        self._plays_forced = self._dynamics.decisive and not self._dynamics.CHANCE

    def run(self, roots: Array, streams: Words) -> SearchResult:
        count = len(roots)
        if (finished := self._dynamics.terminated(roots)).any():
            raise IllegalMoveError(f"state {finished.argmax()} is a finished game: it has no moves")
        if count == 0:
            policy = np.zeros((0, self._sim.action_count))
            return SearchResult(np.zeros(0, np.int64), policy, np.zeros(0))
        forest = self._new_forest(roots, streams)
        positions = np.empty((count * (self.simulations + 1), roots.shape[1]), roots.dtype)
        positions[:count], used = roots, count

        logits, noise, choices = self._plant(forest, roots)
        # Halving begins with 4 to 16 moves, and with no more than can be looked into.
        widest = min(max(self.simulations // 4, 4), 16)
        widths, plans = np.unique(choices.sum(1).clip(1, widest), return_inverse=True)
        quotas = np.stack([_quotas(width, self.simulations) for width in widths.tolist()])
        nodes, parents, actions = np.empty((3, count), np.int64)
        for quota in quotas.T:
            found = selection.select(forest, quota[plans], nodes, parents, actions)
            if not found:
                break
            before = positions.take(parents[:found], axis=0)
            after = self._grow(forest, nodes[:found], before, actions[:found], used)
            positions[used : used + found] = after
            used += found
        return _conclude(forest, logits, noise, choices)

    def _new_forest(self, roots: Array, streams: Words) -> tree.Forest:
        dynamics, count, players = self._dynamics, len(roots), self._sim.players
        choices, capacity = self._sim.action_count, self.simulations + 1
        if dynamics.CHANCE:  # A simulation may add an afterstate as well as a position.
            choices, capacity = max(choices, dynamics.odds(roots[:1]).shape[1]), 2 * capacity
        needed = count * capacity * tree.node_bytes(choices, players)
        needed += roots.nbytes * (self.simulations + 1)
        free = psutil.virtual_memory().available
        if needed > free or count * capacity > _MAX_NODES:
            raise MemoryError(
                f"searching {count:,} states with {self.simulations:,} simulations needs "
                f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free: "
                "lower simulations, or search fewer states at once"
            )
        trust = _TRUST_TO_LEARN if self._explore else _TRUST_TO_PLAY
        return tree.new_forest(
            streams, capacity, choices, players, self._discount, trust, dynamics.decisive
        )

    def _plant(self, forest: tree.Forest, roots: Array) -> tuple[Floats, Floats, Bools]:
        """Start the trees. Return the roots' logits, their noise, and the moves worth trying."""
        dynamics, count = self._dynamics, len(roots)
        choices = dynamics.masks(roots)
        logits, values = self._ask(roots, choices)
        if self._plays_forced:
            forced, _ = dynamics.play_forced(roots.copy())
            others = np.arange(choices.shape[1]) != forced[:, None]
            choices &= ~(others & (forced != NO_MOVE)[:, None])
        logits, noise = _open_minded(logits, choices), np.zeros(logits.shape)
        if self._explore:
            selection.draw_gumbel_noise(forest.streams, noise)
        nodes = np.empty(count, np.int64)
        tree.plant(forest, nodes)
        leaves = tree.Leaves(
            nodes,
            first_position=0,
            moves=np.zeros(count, np.int64),
            rewards=np.zeros((count, self._sim.players)),
            seats=dynamics.seats(roots),
            terminated=np.zeros(count, np.bool_),
            masks=choices,
            logits=(logits + noise).astype(np.float32),
            values=values,
        )
        _fill(forest, leaves)
        return logits, noise, choices

    def _grow(
        self, forest: tree.Forest, nodes: Ints, before: Array, actions: Ints, first_position: int
    ) -> Array:
        """Play and evaluate one new leaf in each of several trees. Return their positions."""
        dynamics = self._dynamics
        after, moves = dynamics.play(before, actions), np.ones(len(nodes), np.int64)
        if dynamics.CHANCE:
            outcomes = np.empty(len(nodes), np.int64)
            tree.draw_outcomes(forest, nodes, dynamics.odds(after), outcomes)
            after = dynamics.resolve(after, outcomes)
        elif self._plays_forced:
            moves += dynamics.play_forced(after)[1]
        rewards, terminated = dynamics.rewards(before, actions, after), dynamics.terminated(after)
        going = after.compress(~terminated, axis=0)
        masks = dynamics.masks(going)
        seats, answer = dynamics.seats(after), self._ask(going, masks)
        _fill(
            forest,
            tree.Leaves(nodes, first_position, moves, rewards, seats, terminated, masks, *answer),
        )
        return after

    def _ask(self, positions: Array, masks: Bools) -> tuple[Array, Floats]:
        """The evaluator's logits as float32, and its values for every seat."""
        count, players = len(positions), self._sim.players
        if count == 0:
            return np.empty(masks.shape, np.float32), np.empty((0, players))
        answer = self._evaluate(self._sim._observe(positions), masks.copy())
        try:
            given_logits, given_values = answer
            logits = np.array(np.asarray(given_logits), np.float32, order="C")
            values = np.array(np.asarray(given_values), np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"evaluate must return two arrays, (logits, values), not {checks.brief(answer)}"
            ) from error
        if logits.shape != masks.shape or values.shape not in ((count,), (count, players)):
            raise ValueError(
                f"evaluate must return logits of shape {masks.shape} and values of shape "
                f"{(count,)} or {(count, players)}, not {logits.shape} and {values.shape}"
            )
        return logits, values if values.ndim == 2 else values[:, None] * _zero_sum(players)


def _open_minded(logits: Array, choices: Bools) -> Floats:
    """A root's logits, with each move's gap to the best one kept small enough to be overcome.

    A trained policy may rule a move out by a hundred logits, which no finding would make up for.
    Wide gaps are squeezed, and keep their order.
    """
    allowed = np.where(choices, logits, -np.inf)
    with np.errstate(invalid="ignore"):  # The tree refuses the NaN that bad logits lead to.
        gaps = np.minimum(allowed.max(1, keepdims=True) - allowed, 1e9, dtype=np.float64)
    return np.asarray(-np.minimum(gaps, _WIDE_GAP) - np.log1p(np.maximum(gaps - _WIDE_GAP, 0)))


def _fill(forest: tree.Forest, leaves: tree.Leaves) -> None:
    if not tree.fill_leaves(forest, leaves):
        raise ValueError("evaluate returned NaN or infinity, as a value or a legal move's logit")


@functools.cache
def _zero_sum(players: int) -> Floats:
    """Each seat's value, from the seat to move on, if that seat's is 1."""
    return np.array([1.0] + [-1 / max(players - 1, 1)] * (players - 1))


_quotas = functools.lru_cache(maxsize=64)(selection.halving_quotas)


def _conclude(forest: tree.Forest, logits: Floats, noise: Floats, choices: Bools) -> SearchResult:
    """Turn the roots' statistics into moves, policies and values."""
    visits, worths = np.zeros(logits.shape, np.int64), np.empty(logits.shape)
    solved, lost = np.zeros((2, *logits.shape), np.bool_)
    trusts = np.empty(len(logits))
    selection.read_roots(forest, visits, worths, solved, lost, trusts)
    proven = forest.nodes["solved"][:: forest.capacity, None]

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
