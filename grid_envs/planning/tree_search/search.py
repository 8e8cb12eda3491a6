"""The search's settings, and its main loop: select leaves, evaluate them, and back them up."""

import dataclasses
import math
import time
from typing import NamedTuple

import numpy as np

from grid_envs.core.players.agent import MoveStats
from grid_envs.core.players.evaluator import Evaluate, checked
from grid_envs.core.rules.game import NO_MOVE, Game
from grid_envs.core.rules.position import ENDED, PHASE, TURN
from grid_envs.core.rules.prng import random_bits_many
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search import rollouts
from grid_envs.planning.tree_search.backup import backup_each
from grid_envs.planning.tree_search.expansion import add_roots
from grid_envs.planning.tree_search.root_results import (
    RootPriors,
    SearchResult,
    principal_variation,
    root_children,
    search_result,
)
from grid_envs.planning.tree_search.selection import Schedule, halving_quotas, select_leaves
from grid_envs.planning.tree_search.subtrees import Subtree
from grid_envs.planning.tree_search.tree import (
    CHANCE_SEAT,
    FORCE_BY_GAME,
    FORCE_NOTHING,
    FORCE_WINS,
    NO_NODE,
    NODE,
    Forest,
)
from grid_envs.support import checks, memory_limit
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Words

PLAYING_C_SCALE = 1.0
EXPLORING_C_SCALE = 0.2  # Self-play needs varied moves and soft policy targets.

# Sequential halving considers no more moves than get this many simulations each,
_SIMULATIONS_PER_CONSIDERED_ACTION = 4
_MIN_CONSIDERED_ACTIONS = 4  # but a small budget never brings their number below this.
_DESCENTS_PER_LEAF = 4  # A tree whose descents keep reaching the same leaves gives a smaller batch.
# An agent whose trees would take more searches its games in turns. A timed search also stops when
# its one tree has this size.
_BYTES_AT_ONCE = 2**28


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to search. `planning.search` describes the settings from `explore` on.

    :param simulations: The number for each tree. None allows as many as fit in one tree's memory.
    :param seconds: The time for each tree.
    :param max_playout_positions: The most positions that the playouts of one tree may visit.
    :param leaves_per_batch: `planning.search` calls this `leaves`.
    """

    simulations: int | None
    seconds: float = math.inf
    max_playout_positions: float = math.inf
    explore: bool = False
    leaves_per_batch: int = 1
    width: int = 16  # max_num_considered_actions
    curiosity: float = 2.5  # c_puct
    caution: float = 0.2  # The reduction of first-play urgency.
    c_visit: float = 50.0
    c_scale: float | None = None
    logit_gap: float = 6.0

    def __post_init__(self) -> None:
        checks.flag("explore", self.explore)
        checks.integer("leaves", self.leaves_per_batch, 1, 1024)
        checks.integer("width", self.width, 0)
        checks.number("curiosity", self.curiosity, 1e-3)
        checks.number("caution", self.caution)
        checks.number("c_visit", self.c_visit, 0, 1e9)
        checks.number("c_scale", self.effective_c_scale, 0, 1e9)
        checks.number("logit_gap", self.logit_gap, 0)

    @property
    def effective_c_scale(self) -> float:
        """`c_scale`, or its default, which depends on `explore`."""
        if self.c_scale is not None:
            return self.c_scale
        return EXPLORING_C_SCALE if self.explore else PLAYING_C_SCALE


class _Finished(NamedTuple):
    """The trees of a search that has ended, and what it found."""

    forest: Forest
    priors: RootPriors
    result: SearchResult

    def child(self, action: int) -> int:
        """The node that a move leads to from the first tree's root, or `NO_NODE`."""
        children, _ = root_children(self.forest)
        return int(children[0, action])

    def stats(self, action: int) -> MoveStats:
        """What the first tree knows about a move."""
        logits = self.priors.raw_logits[0]
        weights = np.exp(logits - logits.max())
        child = self.child(action)
        return MoveStats(
            action,
            prior=float(weights[action] / weights.sum()),
            visits=int(self.result.visits[0, action]),
            value=float(self.result.action_values[0, action]),
            proven=bool(self.result.proven[0, action]),
            line=() if child == NO_NODE else principal_variation(self.forest, child),
        )


class Search:
    """A tree search of one game. Its methods take one RNG state for each root, and advance it.

    :param evaluate: Gives the leaves their logits and values. With None, playouts do.
    :param discount: The discount for each move, whichever seat makes it.
    """

    def __init__(
        self,
        dynamics: Dynamics[Game],
        evaluate: Evaluate | None,
        discount: float,
        settings: Settings,
    ) -> None:
        if evaluate is None and dynamics.custom_rewards.has_functions:
            raise ValueError("playouts can't call a reward or shaping function: give a model")
        self.dynamics = dynamics
        self.settings = settings
        self._evaluate = evaluate
        self._discount = checks.number("discount", discount, 0, 1)
        self._forcing = _forcing(dynamics, has_evaluator=evaluate is not None)
        self._is_timed = settings.seconds < math.inf

        rulebook = dynamics.rulebook
        self._max_choices = max(rulebook.actions, rulebook.outcomes)
        prior_bytes = 4 * self._max_choices
        value_bytes = 3 * 8 * dynamics.options.players  # Rewards, value sums and Q-values.
        self._node_bytes = NODE.itemsize + rulebook.width + prior_bytes + value_bytes
        nodes_per_simulation = 2 if rulebook.outcomes else 1  # A leaf, and maybe a chance node.
        self.simulations = self._simulation_budget(nodes_per_simulation * self._node_bytes)
        self._capacity = (self.simulations + 1) * nodes_per_simulation

    def run(self, roots: Bytes, rng_states: Words, only: Ints | None = None) -> SearchResult:
        """Search every position at once. `only` gives the one move to try in each."""
        return self._search(roots, rng_states, only).result

    def choose(self, roots: Bytes, rng_states: Words) -> Ints:
        """The best moves, for any number of positions."""
        trees_that_fit = max(1, _BYTES_AT_ONCE // (self._capacity * self._node_bytes))
        at_once = 1 if self._is_timed else trees_that_fit
        parts = (slice(first, first + at_once) for first in range(0, len(roots), at_once))
        return np.concatenate([self.run(roots[part], rng_states[part]).actions for part in parts])

    def choose_reusing(
        self, previous: Subtree | None, root: Bytes, rng_state: Words
    ) -> tuple[int, Subtree | None]:
        """The best move in one position, and the subtree below that move, for the next call."""
        reused = None if previous is None else previous.from_position(root)
        finished = self._search(root[None], rng_state, reused=reused)
        action = int(finished.result.actions[0])
        child = finished.child(action)
        if child == NO_NODE:
            return action, None
        return action, Subtree.of(finished.forest).below(child)

    def assess(self, root: Bytes, rng_state: Words, also: int | None) -> list[MoveStats]:
        """As `Agent.assess`. If the search never tries the move `also`, it gets its own search."""
        finished = self._search(root[None], rng_state)
        legal = np.flatnonzero(self.dynamics.masks(root[None])).tolist()
        move_stats = {action: finished.stats(action) for action in legal}
        if also is not None and move_stats[also].visits == 0:
            move_stats[also] = self._search(root[None], rng_state, np.array([also])).stats(also)
        chosen = move_stats.pop(int(finished.result.actions[0]))
        return [chosen, *sorted(move_stats.values(), key=_value_then_prior, reverse=True)]

    def _simulation_budget(self, bytes_per_simulation: int) -> int:
        """The number that was asked for. Under a clock, no more than fit in one tree's memory."""
        asked = self.settings.simulations
        fitting = _BYTES_AT_ONCE / bytes_per_simulation
        most = max(1, int(min(fitting, self.settings.max_playout_positions)))
        if asked is None:
            return most
        return min(int(asked), most) if self._is_timed else int(asked)

    def _search(
        self,
        roots: Bytes,
        rng_states: Words,
        only: Ints | None = None,
        reused: Subtree | None = None,
    ) -> _Finished:
        deadline = time.perf_counter() + self.settings.seconds
        self.dynamics.require_moves(roots)
        forest = self._new_forest(rng_states, 0 if reused is None else len(reused.nodes))
        with self.dynamics.rulebook.naming_faults():
            if reused is None:
                priors = self._start_from_roots(forest, roots, only)
            else:
                priors = self._start_from_subtree(forest, reused)
            if self._is_timed and only is None and priors.allowed.sum() == 1:
                deadline = -math.inf  # The time is better spent on a move with a choice.
            if self._evaluate is None:
                budget = self.settings.max_playout_positions
                for tree in range(len(roots)):
                    rollouts.simulate(forest, tree, self.simulations, budget, deadline)
            elif len(roots):
                self._simulate(forest, priors.allowed, deadline)
        return _Finished(forest, priors, search_result(forest, priors))

    def _new_forest(self, rng_states: Words, reused_nodes: int) -> Forest:
        dynamics = self.dynamics
        settings = self.settings
        rulebook = dynamics.rulebook
        players = dynamics.options.players
        trees = len(rng_states)
        capacity = self._capacity + reused_nodes
        nodes = trees * capacity
        what = f"the trees of {trees:,} states with {self.simulations:,} simulations"
        memory_limit.require(nodes * self._node_bytes, what, "simulations, or search fewer states")
        forced_move = "forced_move" if self._evaluate is None else dynamics.forced_move_for_models
        return Forest(
            rules=rulebook.rules,
            capacity=capacity,
            shaping_gamma=dynamics.options.discount,
            discount=self._discount,
            c_puct=float(settings.curiosity),
            fpu_reduction=float(settings.caution),
            c_visit=float(settings.c_visit),
            c_scale=float(settings.effective_c_scale),
            sequential_halving=bool(self._evaluate is not None and settings.width > 0),
            is_decisive=dynamics.is_decisive,
            forcing=self._forcing,
            forced_move=rulebook.method(forced_move) if self._forcing == FORCE_BY_GAME else 0,
            guide=dynamics.guide,
            sizes=np.zeros(trees, np.int64),
            rng_states=rng_states,
            nodes=np.empty(nodes, NODE),
            positions=np.empty((nodes, rulebook.width), np.int8),
            priors=np.empty((nodes, self._max_choices), np.float32),
            rewards=np.empty((nodes, players)),
            value_sums=np.empty((nodes, players)),
            q_values=np.empty((nodes, players)),
            scratch_position=np.empty(rulebook.width, np.int8),
            scratch_rewards=np.empty(players),
            scratch_odds=np.empty(self._max_choices),
            scratch_mask=np.empty(self._max_choices, np.int8),
        )

    def _start_from_roots(self, forest: Forest, roots: Bytes, only: Ints | None) -> RootPriors:
        """Give each tree of an empty forest an evaluated root."""
        actions = self.dynamics.rulebook.actions
        forced_moves = np.empty(len(roots), np.int64)
        add_roots(forest, roots, forced_moves)
        indices = np.arange(len(roots), dtype=np.int64) * forest.capacity
        self._evaluate_leaves(forest, indices)

        legal = self.dynamics.masks(roots)
        raw_logits = np.where(legal, forest.priors[indices, :actions], -np.inf)
        allowed = _restricted(legal, forced_moves if only is None else only)
        logits = _compress_gaps(raw_logits, allowed, self.settings.logit_gap)
        gumbel = np.zeros(logits.shape)
        if self.settings.explore:
            gumbel = _gumbel_noise(forest.rng_states, actions)
        # Children are made likeliest first, so with noise this is the Gumbel-top-k trick.
        forest.priors[indices, :actions] = logits + gumbel
        backup_each(forest, indices)
        return RootPriors(raw_logits, logits, gumbel, allowed)

    def _start_from_subtree(self, forest: Forest, subtree: Subtree) -> RootPriors:
        """Put an earlier search's subtree in an empty forest."""
        subtree.copy_into(forest)
        children, _ = root_children(forest)
        untried_priors = forest.priors[:1, : children.shape[1]]
        priors = np.where(children == NO_NODE, untried_priors, forest.nodes["prior"][children])
        allowed = priors > 0
        logits = _compress_gaps(np.log(priors.clip(min=1e-30)), allowed, self.settings.logit_gap)
        return RootPriors(logits, logits, np.zeros(logits.shape), allowed)

    def _simulate(self, forest: Forest, allowed: Bools, deadline: float) -> None:
        """Search all the trees together, with one evaluator call for each batch of leaves."""
        schedule = self._schedule(forest, allowed.sum(axis=1))
        path_ends = np.empty(_DESCENTS_PER_LEAF * self.settings.leaves_per_batch, np.int64)
        batch = np.empty(len(allowed) * self.settings.leaves_per_batch, np.int64)
        while count := select_leaves(forest, schedule, path_ends, batch):
            leaves = batch[:count]
            if self.dynamics.custom_rewards.has_functions:
                self._add_custom_rewards(forest, leaves)
            self._evaluate_leaves(forest, leaves)
            backup_each(forest, leaves)
            if time.perf_counter() > deadline:
                break

    def _schedule(self, forest: Forest, move_counts: Ints) -> Schedule:
        """Plan the simulations of roots that have so many allowed moves."""
        done = np.zeros(len(move_counts), np.int64)
        if not forest.sequential_halving:
            return Schedule(self.simulations, done, np.zeros((1, 1), np.int64), np.zeros_like(done))
        affordable = self.simulations // _SIMULATIONS_PER_CONSIDERED_ACTION
        max_considered = min(max(affordable, _MIN_CONSIDERED_ACTIONS), self.settings.width)
        considered, rows = np.unique(move_counts.clip(1, max_considered), return_inverse=True)
        quotas = [halving_quotas(moves, self.simulations) for moves in considered.tolist()]
        return Schedule(self.simulations, done, np.stack(quotas), rows)

    def _add_custom_rewards(self, forest: Forest, leaves: Ints) -> None:
        """Add the rewards of users' functions, which see a whole step: a move and its outcome."""
        parents = forest.nodes["parent"][leaves]
        follows_chance = forest.nodes["seat"][parents] == CHANCE_SEAT
        after_move = forest.nodes[np.where(follows_chance, parents, leaves)]
        forest.rewards[leaves] += self.dynamics.custom_reward(
            forest.positions[after_move["parent"]],
            after_move["action"].astype(np.int64),
            forest.positions[leaves],
        )

    def _evaluate_leaves(self, forest: Forest, leaves: Ints) -> None:
        """Store logits in `priors` and values in `value_sums`, for the leaves that aren't ends."""
        unfinished = leaves[forest.positions[leaves, PHASE] != ENDED]
        if self._evaluate is None:
            for leaf in unfinished:
                rollouts.play_out(forest, leaf)
        elif len(unfinished):
            players = self.dynamics.options.players
            positions = forest.positions.take(unfinished, axis=0)
            masks = self.dynamics.rulebook.fields(positions)["legal"].copy()
            answer = self._evaluate(self.dynamics.observe_as_env(positions), masks)
            logits, values = checked(answer, masks.shape, players)
            forest.priors[unfinished, : masks.shape[1]] = logits
            # The evaluator lists the values from the seat to move on, and the tree from seat 0 on.
            seats = (positions[:, TURN, None] + np.arange(players)) % players
            forest.value_sums[unfinished[:, None], seats] = values


def _forcing(dynamics: Dynamics[Game], has_evaluator: bool) -> int:
    """The value of `Forest.forcing`. With other rewards than the outcome, no move is forced."""
    if not dynamics.is_decisive:
        return FORCE_NOTHING
    if dynamics.has_forced_move:
        return FORCE_BY_GAME
    # A policy that never plays some kind of win would hide it from the search for good.
    return FORCE_WINS if has_evaluator else FORCE_NOTHING


def _restricted(legal: Bools, required_moves: Ints) -> Bools:
    """Each row of `legal`, cut down to its required move unless that is `NO_MOVE`."""
    is_free = required_moves[:, None] == NO_MOVE
    is_required = required_moves[:, None] == np.arange(legal.shape[1])
    return np.asarray(legal & (is_free | is_required))


def _compress_gaps(logits: Array, allowed: Bools, logit_gap: float) -> Floats:
    """Each root's logits relative to its highest, with wide gaps made small enough to overcome.

    A trained policy may rule a move out by a hundred logits, which no Q-value would make up for.
    So the part of a gap beyond `logit_gap` shrinks to log(1 + that part), which keeps the order.
    """
    masked = np.where(allowed, logits, -np.inf)
    with np.errstate(invalid="ignore"):  # The backup refuses the NaN that bad logits lead to.
        gaps = masked.max(axis=1, keepdims=True) - masked
        finite_gaps = np.minimum(gaps, 1e9, dtype=np.float64)
    within = np.minimum(finite_gaps, logit_gap)
    beyond = np.maximum(finite_gaps - logit_gap, 0)
    return np.asarray(-within - np.log1p(beyond))


def _gumbel_noise(rng_states: Words, actions: int) -> Floats:
    """Gumbel(0, 1) noise, `(trees, actions)`. The highest noisy logits are a sample of moves."""
    bits = random_bits_many(rng_states, actions)
    uniform = ((bits >> np.uint64(12)) + 0.5) / 2**52  # Never 0 or 1.
    return np.asarray(-np.log(-np.log(uniform)))


def _value_then_prior(stats: MoveStats) -> tuple[float, float]:
    value = stats.value if stats.visits > 0 else -math.inf
    return value, stats.prior
