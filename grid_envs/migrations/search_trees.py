"""The search trees in env states up to 0.3, whose arrays and node fields had other names.

An env's state holds the subtrees that an `mcts` opponent reuses, as that agent's `memory`.
"""

import numpy as np

from grid_envs.support.arrays import Array

_ARRAY_NAMES = {"totals": "value_sums", "worths": "q_values"}
_NODE_FIELDS = {"worth": "q_value", "surest": "best_solved", "pending": "virtual_visits"}


def upgrade_memory(memory: object) -> object:
    """Return an opponent's memory in today's form. Any but an `mcts` agent's stays as it is."""
    if not isinstance(memory, dict) or memory.keys() != {"search", "subtrees"}:
        return memory
    description = memory["search"]  # It ends with the layout of a node.
    for old, new in _NODE_FIELDS.items():
        description = description.replace(f"({old!r}, '<", f"({new!r}, '<")
    subtrees = {game: _upgrade_subtree(arrays) for game, arrays in memory["subtrees"].items()}
    return {"search": description, "subtrees": subtrees}


def _upgrade_subtree(arrays: dict[str, Array]) -> dict[str, Array]:
    upgraded = {_ARRAY_NAMES.get(name, name): array for name, array in arrays.items()}
    nodes = upgraded["nodes"]
    names = nodes.dtype.names or ()
    layout = np.dtype(
        [(_NODE_FIELDS.get(name, name), nodes.dtype[name]) for name in names], align=True
    )
    upgraded["nodes"] = nodes.astype(layout)  # NumPy converts the fields by their order.
    return upgraded
