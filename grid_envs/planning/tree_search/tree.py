"""The arrays that hold a batch of search trees.

In a decision node, a seat chooses a move. A chance node is an afterstate, in which chance chooses
an outcome. "Choice" means either. A node's children are made one at a time, likeliest first, and
form a linked list. Nodes refer to each other by their index in `Forest.nodes`.

Every node has a value for each seat, and a seat chooses by its own value alone. That is max^n,
which is minimax in a zero-sum game for two.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

NO_NODE = -1
CHANCE_SEAT = -1  # The `seat` of a chance node.
Q_TOLERANCE = 1e-9  # Q-values that are closer than this count as equal.

# The values of `Forest.forcing`, which says what moves are played at once and get no node.
FORCE_NOTHING = 0
FORCE_WINS = 1  # A move that wins on the spot. Every legal move is tried for that.
FORCE_BY_GAME = 2  # The move that the game's own `forced_move` gives.

NODE = np.dtype(
    [
        ("q_value", "f8"),  # The entry of `Forest.q_values` for the seat that chose this node.
        ("weight", "f8"),  # `Forest.value_sums` over this weight is the node's mean value.
        ("discount", "f8"),  # The discount for the moves from the parent, forced ones included.
        ("prior", "f4"),  # The probability of `action`, from the evaluator or from chance.
        ("logit", "f4"),  # The logarithm of `prior`.
        ("untried_prior", "f4"),  # The probability of `untried`.
        ("parent", "i8"),
        ("child", "i8"),  # The newest child.
        ("sibling", "i8"),  # The parent's next older child.
        ("best_solved", "i8"),  # The solved child with the highest Q-value.
        ("visits", "i8"),
        ("virtual_visits", "i4"),  # Simulations through here whose leaves await evaluation.
        ("action", "i2"),  # The choice that leads here.
        ("untried", "i2"),  # The likeliest choice that has no child yet, or `NO_MOVE`.
        ("seat", "i1"),  # The seat that chooses here, or `CHANCE_SEAT`.
        ("winner", "i1"),  # The seat that is proven to win from here, or `NOBODY`.
        ("solved", "?"),  # Whether the node's values are exact.
    ],
    align=True,
)


class Forest(NamedTuple):
    """All the trees. Tree `t` owns `capacity` nodes from `t * capacity` on, its root first."""

    rules: Struct
    capacity: int
    shaping_gamma: float  # The discount that potential-based shaping assumes.
    discount: float  # The discount for each move.
    c_puct: float
    fpu_reduction: float
    c_visit: float
    c_scale: float
    sequential_halving: bool  # Whether the roots use sequential halving, and not PUCT.
    is_decisive: bool  # Whether the outcome is the only reward, so that nothing beats a win.
    forcing: int  # One of the `FORCE_` constants.
    forced_move: int  # The address of the game's `forced_move`. Only `FORCE_BY_GAME` calls it.
    guide: int | None  # The address of a policy of the game's, which opponents are taken to follow.

    sizes: Ints  # (trees,): the number of nodes in use
    rng_states: Words  # (trees,)
    nodes: Array  # (nodes,) of NODE
    positions: Bytes  # (nodes, position width)
    priors: Array  # (nodes, choices) float32: 0 for a choice that is illegal or has its child
    rewards: Floats  # (nodes, players): the rewards on the way from the parent
    value_sums: Floats  # (nodes, players): the evaluator's value plus the weighted child Q-values
    q_values: Floats  # (nodes, players): the rewards plus the discounted value

    scratch_position: Bytes  # (position width,)
    scratch_rewards: Floats  # (players,)
    scratch_odds: Floats  # (choices,)
    scratch_mask: Bytes  # (choices,)


@inline
def mean_value(forest: Forest, index: int) -> float:
    """A decision node's mean value for the seat that chooses there."""
    node = forest.nodes[index]
    return float(forest.value_sums[index, node.seat] / node.weight)
