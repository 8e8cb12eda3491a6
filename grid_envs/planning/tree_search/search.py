"""Monte Carlo tree search over a simulator's steps, guided by an evaluator or by playouts."""

import dataclasses
import functools
import math
import time
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.players.agent import Finding
from grid_envs.core.players.evaluator import Evaluate, checked
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.position import ENDED, PHASE, TURN
from grid_envs.core.rules.prng import random_bits_many
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search import rollouts, selection, tree
from grid_envs.planning.tree_search.root_results import (
    Roots,
    SearchResult,
    children_of_roots,
    conclude,
    line_from,
)
from grid_envs.planning.tree_search.subtrees import Subtree
from grid_envs.support import checks, memory_limit
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Words

# How far a search's values outweigh the prior. Self-play needs variety and soft targets.
_TRUST_TO_PLAY, _TRUST_TO_LEARN = 1.0, 0.2
_WIDE_GAP = 6.0
_WALKS_PER_LEAF = 4  # A tree whose walks keep reaching the same leaves gives a smaller batch.
_BYTES_AT_ONCE = 2**28  # An agent searches more games than fit in this in turn.


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to search. `search` describes the last four.

    :param simulations: None allows as many as fit in the memory for one tree.
    :param seconds: The time for each tree.
    :param positions: The most that the playouts of one tree may visit.
    """

    simulations: int | None
    seconds: float = math.inf
    positions: float = math.inf
    explore: bool = False
    leaves: int = 1
    width: int = 16
    curiosity: float = 2.5
    caution: float = 0.2

    def __post_init__(self) -> None:
        checks.flag("explore", self.explore)
        checks.integer("leaves", self.leaves, 1, 1024)
        checks.integer("width", self.width, 0)
        checks.number("curiosity", self.curiosity, 1e-3)
        checks.number("caution", self.caution)


class Grown(NamedTuple):
    """The trees of a search that has ended, and what it found."""

    forest: tree.Forest
    roots: Roots
    result: SearchResult


class Search:
    """A game, an evaluator and settings. The methods take a random stream for each tree."""

    def __init__(
        self,
        dynamics: Dynamics[Any],
        evaluate: Evaluate | None,
        discount: float,
        settings: Settings,
    ) -> None:
        if evaluate is None and dynamics.custom_rewards.has_functions:
            raise ValueError("playouts can't call a reward or shaping function: give a model")
        self.dynamics, self.settings, rulebook, options = (
            dynamics,
            settings,
            dynamics.rulebook,
            dynamics.options,
        )
        self._evaluate, self._discount = evaluate, checks.number("discount", discount, 0, 1)
        self._forced = 0
        if dynamics.is_decisive and dynamics.has_forced_move:
            self._forced = rulebook.method("forced_move")
        elif dynamics.is_decisive and evaluate is not None:
            # A policy that never plays some kind of win would hide it from the search for good.
            self._forced = tree.ANY_WIN
        self._choices = max(rulebook.actions, rulebook.outcomes)
        self._node_bytes = (
            tree.NODE.itemsize + rulebook.width + 4 * self._choices + 24 * options.players
        )
        new_nodes = 2 if rulebook.outcomes else 1  # A simulation may add an afterstate as well.
        fitting = max(
            1, int(min(_BYTES_AT_ONCE / new_nodes / self._node_bytes, settings.positions))
        )
        self.simulations = int(settings.simulations or fitting)
        if settings.seconds < math.inf:
            self.simulations = min(self.simulations, fitting)
        self._capacity = (self.simulations + 1) * new_nodes

    def choose(self, roots: Bytes, rng_states: Words) -> Ints:
        """The best moves, for any number of positions."""
        at_once = max(1, _BYTES_AT_ONCE // (self._capacity * self._node_bytes))
        at_once = at_once if self.settings.seconds == math.inf else 1
        parts = (slice(first, first + at_once) for first in range(0, len(roots), at_once))
        return np.concatenate([self.run(roots[part], rng_states[part]).actions for part in parts])

    def choose_on(
        self, kept: Subtree | None, root: Bytes, stream: Words
    ) -> tuple[int, Subtree | None]:
        """The best move in one position, and the tree below it for the next call to go on from."""
        kept = kept and kept.leading_from(root)
        forest, _, found = self._grow(root[None], stream, kept=kept)
        at = children_of_roots(forest)[0][0, found.actions[0]]
        return int(found.actions[0]), None if at == tree.NONE else Subtree.of(forest).below(at)

    def run(self, roots: Bytes, rng_states: Words, only: Ints | None = None) -> SearchResult:
        """Search every position at once. `only` gives the one move to look into in each."""
        return self._grow(roots, rng_states, only).result

    def assess(self, root: Bytes, stream: Words, also: int | None) -> list[Finding]:
        """`Agent.assess`. A move that was passed over gets a search of its own if it is `also`."""
        grown = self._grow(root[None], stream)
        legal = np.flatnonzero(self.dynamics.masks(root[None])).tolist()
        findings = {action: _finding(grown, action) for action in legal}
        if also is not None and not findings[also].visits:
            findings[also] = _finding(self._grow(root[None], stream, np.array([also])), also)
        chosen = findings.pop(int(grown.result.actions[0]))
        others = sorted(
            findings.values(), key=lambda f: (-f.value if f.visits else math.inf, -f.prior)
        )
        return [chosen, *others]

    def _grow(
        self, roots: Bytes, rng_states: Words, only: Ints | None = None, kept: Subtree | None = None
    ) -> Grown:
        deadline = time.perf_counter() + self.settings.seconds
        self.dynamics.require_moves(roots)
        forest = self._new_forest(rng_states, len(kept.nodes) if kept else 0)
        with self.dynamics.rulebook.naming_faults():
            began = self._replant(forest, kept) if kept else self._plant(forest, roots, only)
            if began.choices.sum() == 1 and only is None and deadline < math.inf:
                deadline = 0  # The clock is better spent on a move with a choice.
            if self._evaluate is None:
                for each in range(len(roots)):
                    rollouts.simulate(
                        forest, each, self.simulations, self.settings.positions, deadline
                    )
            elif len(roots):
                self._simulate(forest, began.choices.sum(1), deadline)
        return Grown(forest, began, conclude(forest, began))

    def _new_forest(self, rng_states: Words, kept_nodes: int) -> tree.Forest:
        rulebook, players, count = (
            self.dynamics.rulebook,
            self.dynamics.options.players,
            len(rng_states),
        )
        capacity = self._capacity + kept_nodes
        nodes = count * capacity
        what = f"the trees of {count:,} states with {self.simulations:,} simulations"
        memory_limit.require(nodes * self._node_bytes, what, "simulations, or search fewer states")
        return tree.Forest(
            rulebook.rules,
            capacity,
            self.dynamics.options.discount,
            self._discount,
            _TRUST_TO_LEARN if self.settings.explore else _TRUST_TO_PLAY,
            float(self.settings.curiosity),
            float(self.settings.caution),
            self.dynamics.is_decisive,
            self._forced,
            self.dynamics.guide,
            sizes=np.zeros(count, np.int64),
            rng_states=rng_states,
            nodes=np.empty(nodes, tree.NODE),
            positions=np.empty((nodes, rulebook.width), np.int8),
            priors=np.empty((nodes, self._choices), np.float32),
            rewards=np.empty((nodes, players)),
            totals=np.empty((nodes, players)),
            worths=np.empty((nodes, players)),
            spare=np.empty(rulebook.width, np.int8),
            paid=np.empty(players),
            odds=np.empty(self._choices),
            ties=np.empty(self._choices, np.int8),
        )

    def _plant(self, forest: tree.Forest, roots: Bytes, only: Ints | None) -> Roots:
        forced, actions = np.empty(len(roots), np.int64), self.dynamics.rulebook.actions
        tree.plant(forest, roots, forced)
        nodes = np.arange(len(roots), dtype=np.int64) * forest.capacity
        self._judge(forest, nodes)
        legal, given = self.dynamics.masks(roots), forest.priors[nodes, :actions]
        forced = forced if only is None else only
        choices = legal & ((forced == NO_MOVE)[:, None] | (forced[:, None] == np.arange(actions)))
        logits, noise = _open_minded(given, choices), np.zeros(given.shape)
        if self.settings.explore:
            noise = _gumbel_noise(forest.rng_states, actions)
        forest.priors[nodes, :actions] = logits + noise
        tree.take_in_each(forest, nodes)
        return Roots(np.where(legal, given, -np.inf), logits, noise, choices)

    def _replant(self, forest: tree.Forest, kept: Subtree) -> Roots:
        kept.plant(forest)
        children = children_of_roots(forest)[0]
        untried = forest.priors[:1, : children.shape[1]]
        priors = np.where(children == tree.NONE, untried, forest.nodes["prior"][children])
        logits = _open_minded(np.log(priors.clip(1e-30)), priors > 0)
        return Roots(logits, logits, np.zeros(logits.shape), priors > 0)

    def _simulate(self, forest: tree.Forest, moves: Ints, deadline: float) -> None:
        """Grow all the trees in step, by one batch of evaluated leaves at a time."""
        # Halving begins with 4 moves or more, but with no more than can be looked into.
        widest = min(max(self.simulations // 4, 4), self.settings.width)
        quotas, plans = np.zeros((1, 1), np.int64), 0 * moves
        if widest:
            widths, plans = np.unique(moves.clip(1, widest), return_inverse=True)
            quotas = np.stack([_quotas(width, self.simulations) for width in widths.tolist()])
        spent, ends = 0 * moves, np.empty(_WALKS_PER_LEAF * self.settings.leaves, np.int64)
        found = np.empty(len(moves) * self.settings.leaves, np.int64)
        while count := selection.select(
            forest, quotas, plans, spent, self.simulations, ends, found
        ):
            if self.dynamics.custom_rewards.has_functions:
                self._add_custom_rewards(forest, found[:count])
            self._judge(forest, found[:count])
            tree.take_in_each(forest, found[:count])
            if time.perf_counter() > deadline:
                break

    def _add_custom_rewards(self, forest: tree.Forest, leaves: Ints) -> None:
        nodes, positions = forest.nodes, forest.positions
        parents = nodes["parent"][leaves]
        moved = nodes[np.where(nodes["seat"][parents] == tree.CHANCE, parents, leaves)]
        before, actions = positions[moved["parent"]], moved["action"].astype(np.int64)
        forest.rewards[leaves] += self.dynamics.custom_reward(before, actions, positions[leaves])

    def _judge(self, forest: tree.Forest, leaves: Ints) -> None:
        """Note the logits and values of those leaves whose games go on."""
        going = leaves[forest.positions[leaves, PHASE] != ENDED]
        if self._evaluate is None:
            for at in going:
                rollouts.play_out(forest, at)
        elif len(going):
            positions, players = forest.positions.take(going, 0), len(forest.paid)
            masks = self.dynamics.rulebook.fields(positions)["legal"].copy()
            answer = self._evaluate(self.dynamics.observe(positions), masks)
            logits, values = checked(answer, masks.shape, players)
            seats = (positions[:, TURN, None] + np.arange(players)) % players
            forest.priors[going, : masks.shape[1]] = logits
            forest.totals[going[:, None], seats] = values


def _finding(grown: Grown, action: int) -> Finding:
    forest, roots, found = grown
    odds, at = np.exp(roots.given[0] - roots.given.max()), children_of_roots(forest)[0][0, action]
    return Finding(
        action,
        prior=float(odds[action] / odds.sum()),
        visits=int(found.visits[0, action]),
        value=float(found.action_values[0, action]),
        proven=bool(found.proven[0, action]),
        line=() if at == tree.NONE else line_from(forest, at),
    )


def _gumbel_noise(rng_states: Words, actions: int) -> Floats:
    """A row for each tree. Adding it to logits and taking the highest ones samples moves."""
    words = random_bits_many(rng_states, actions)
    return -np.log(-np.log(((words >> np.uint64(12)) + 0.5) / 2**52))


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
