"""How 2048's actions are written and read."""

from grid_envs.game2048.rules import ACTION_NAMES
from grid_envs.support.checks import brief

_KEYS = "wdsau"  # In the order of the actions.
_ACTIONS = {word: action for words in (ACTION_NAMES, _KEYS) for action, word in enumerate(words)}


def action_name(action: int) -> str:
    """The word for an action that has been checked: a direction, or `"undo"`."""
    return ACTION_NAMES[action]


def parse_action(text: str) -> int:
    """Read a direction, `undo`, or one of the keys W, A, S, D and U, in either case."""
    action = _ACTIONS.get(text.strip().lower())
    if action is None:
        raise ValueError(
            f"{brief(text)} is no move: use up, right, down or left, or the keys w, a, s or d"
        )
    return action
