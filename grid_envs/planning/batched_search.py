"""`search`: the tree search as users call it, on a simulator's states."""

from typing import Any

from grid_envs import registry
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.prng import fresh_rng_states, seeded_rng_states
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.planning.simulator import Simulator, checked_seeds
from grid_envs.planning.states import States
from grid_envs.planning.tree_search.root_results import SearchResult
from grid_envs.planning.tree_search.search import Search, Settings
from grid_envs.support import checks


def search(
    sim: Simulator,
    states: States,
    evaluate: object,
    simulations: int,
    *,
    seed: int | None = None,
    explore: bool = False,
    discount: float = 1.0,
    leaves: int = Settings.leaves,
    width: int = Settings.width,
    curiosity: float = Settings.curiosity,
    caution: float = Settings.caution,
    trust: bool = False,
) -> SearchResult:
    """Grow a tree from every state at once, and choose a move in each.

    Each seat seeks its own reward, and chance follows its exact odds. A result that is proven
    counts as exact, and a tree whose root is proven stops early.

    :param evaluate: `evaluate(observations, masks) -> (logits, values)`, or any other evaluator,
        gets one batch of unfinished positions at a time. Logits are `(n, actions)`, and need no
        masking. Values are the rewards still to come: `(n, players)` from the seat to move on, or
        `(n,)` for that seat, in which case the other seats share the opposite. With None, each
        position is judged by a game of random moves.
    :param simulations: How many times each tree is walked. Each walk adds one position.
    :param seed: Breaks ties and draws the noise. State `i` gets `seed + i`.
    :param explore: Sample the moves to try at the root, as self-play needs.
    :param discount: What a reward counts for if it comes one move later, whichever seat moves.
    :param leaves: The most positions that one tree puts in a batch.
    :param width: The most moves that the root's sequential halving begins with. With 0, the root
        uses PUCT, as the other nodes do.
    :param curiosity: PUCT's weight for the prior.
    :param caution: How far below its parent's value the last untried move is expected to be.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    :raises MemoryError: If the trees would not fit, before any work is done.
    """
    if not isinstance(sim, Simulator):
        raise TypeError(f"sim must be a Simulator, not {checks.brief(sim)}")
    refuse_if_hidden(sim._dynamics.options.game, "search")
    roots, seeds = sim._positions(states), checked_seeds(seed, len(states))
    rng_states = fresh_rng_states(len(roots)) if seeds is None else seeded_rng_states(seeds)
    settings = Settings(
        checks.integer("simulations", simulations, 1),
        explore=explore,
        leaves=leaves,
        width=width,
        curiosity=curiosity,
        caution=caution,
    )
    with permitting(trust, sim._given_options):
        evaluator = (
            None if evaluate is None else _fitted(registry.service("evaluator")(evaluate), sim)
        )
    return Search(sim._dynamics, evaluator, discount, settings).run(roots, rng_states)


def _fitted(evaluator: Evaluator, sim: Simulator) -> Evaluator:
    """Refuse a model that learnt from other observations or rewards than the simulator gives."""
    if evaluator.takes_dict:
        return evaluator
    evaluator.require_values()
    options, provenance = sim._dynamics.options, evaluator.provenance
    wanted: dict[str, Any] = {"observation": evaluator.observation(sim._engine)}
    for name in ("reward", "shaping"):
        if provenance and provenance.differs(name, getattr(options, name)):
            wanted[name] = provenance.values(name)[0]
    for name, value in (wanted | {"mask_in_observation": False}).items():
        if value != getattr(options, name):
            raise ValueError(f"this model needs a Simulator that is made with {name}={value!r}")
    return evaluator
