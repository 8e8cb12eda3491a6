"""`search`: the tree search as users call it, on a simulator's states."""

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
    leaves: int = Settings.leaves_per_batch,
    width: int = Settings.width,
    curiosity: float = Settings.curiosity,
    caution: float = Settings.caution,
    c_visit: float = Settings.c_visit,
    c_scale: float | None = Settings.c_scale,
    logit_gap: float = Settings.logit_gap,
    trust: bool = False,
) -> SearchResult:
    """Run a Monte Carlo tree search from every state at once, and choose a move in each.

    The root uses Gumbel MuZero's sequential halving, and the other nodes use AlphaZero's PUCT.
    Each seat maximises its own return (max^n), and chance nodes follow their exact odds. A proven
    result counts as exact (MCTS-Solver), and a tree whose root is proven stops early.

    With P a move's prior, n its visits and N its parent's visits, PUCT takes the move with the
    highest `Q + curiosity * P * sqrt(N) / (1 + n)`. The improved policy is
    `softmax(logits + (c_visit + max n) * c_scale * Q)`, where an untried move has the root's value
    as its Q. If the outcome is the only reward, Q runs from -1 to 1. Otherwise the Q-values of
    each node are scaled to a range of 2.

    :param evaluate: `evaluate(observations, masks) -> (logits, values)`, or any other evaluator,
        gets one batch of unfinished positions at a time. Logits are `(n, actions)`, and need no
        masking. Values are the rewards still to come: `(n, players)` from the seat to move on, or
        `(n,)` for that seat, in which case the other seats share the opposite. With None, each
        position is evaluated by a playout of random moves, and the root uses PUCT.
    :param simulations: The simulations for each tree. Each one adds a position to the tree.
    :param seed: Breaks ties and samples the noise. State `i` gets `seed + i`.
    :param explore: Add Gumbel noise to the root's logits, so that the moves are sampled, as
        self-play needs. This also lowers the default of `c_scale`.
    :param discount: What a reward counts for if it comes one move later, whichever seat moves.
    :param leaves: The most positions that one tree puts in a batch, by means of virtual visits.
    :param width: The most moves that the root's sequential halving begins with: mctx's
        `max_num_considered_actions`. Halving begins with at most one move for every four
        simulations, or 4 moves if that is more. With 0, the root uses PUCT.
    :param curiosity: PUCT's exploration constant, c_puct.
    :param caution: The reduction of first-play urgency. PUCT takes an untried move's Q to be its
        parent's value less `caution * sqrt(the sum of the tried moves' priors)`.
    :param c_visit: Gumbel MuZero's c_visit, which is mctx's `maxvisit_init`.
    :param c_scale: Gumbel MuZero's c_scale: how far the Q-values outweigh the root's logits. A
        lower one gives a softer `policy`. The default is 1, or 0.2 with `explore`. mctx scales Q to
        a range of 1, so its `value_scale` corresponds to twice this setting.
    :param logit_gap: How far a root move's logit may lie below the highest at full effect. The rest
        of a wider gap shrinks to `log(1 + rest)`, so that the search can overrule a policy that
        all but excludes a good move.
    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    :raises MemoryError: If the trees would not fit, before any work is done.
    """
    if not isinstance(sim, Simulator):
        raise TypeError(f"sim must be a Simulator, not {checks.brief(sim)}")
    refuse_if_hidden(sim._dynamics.options.game, "search")
    roots = sim._positions(states)
    seeds = checked_seeds(seed, len(roots))
    rng_states = fresh_rng_states(len(roots)) if seeds is None else seeded_rng_states(seeds)
    settings = Settings(
        checks.integer("simulations", simulations, 1),
        explore=explore,
        leaves_per_batch=leaves,
        width=width,
        curiosity=curiosity,
        caution=caution,
        c_visit=c_visit,
        c_scale=c_scale,
        logit_gap=logit_gap,
    )
    with permitting(trust, passed_options=sim._given_options):
        evaluator = None if evaluate is None else _evaluator_for(evaluate, sim)
    return Search(sim._dynamics, evaluator, discount, settings).run(roots, rng_states)


def _evaluator_for(model: object, sim: Simulator) -> Evaluator:
    """Open a model. Refuse one that learnt other observations or rewards than `sim` gives."""
    options = sim._dynamics.options
    opened: Evaluator = registry.service("evaluator")(model, family=options.family)
    evaluator = opened.for_game(sim._engine)
    if evaluator.takes_dict:  # A user's function, of whose training nothing is known.
        return evaluator
    evaluator.require_values()
    needed: dict[str, object] = {"observation": evaluator.check_fit(sim._engine)}
    provenance = evaluator.provenance
    for name in ("reward", "shaping"):
        if provenance and provenance.differs(name, getattr(options, name)):
            needed[name] = provenance.values(name)[0]
    needed["mask_in_observation"] = False
    for name, value in needed.items():
        if value != getattr(options, name):
            raise ValueError(f"this model needs a Simulator that is made with {name}={value!r}")
    return evaluator
