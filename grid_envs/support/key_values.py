"""`KEY=VALUE` pairs, as people type them on a command line."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from grid_envs.support.checks import brief

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_MAX_PAIR_LENGTH = 4096
_SIZE = re.compile(r"(\d{1,9})\s*[x×]\s*(\d{1,9})", re.IGNORECASE)  # Such as `3x5`.
# Such as `greedy,random`, `[greedy, random]` or `[greedy]`.
_LIST_OF_WORDS = re.compile(r"\[?\s*[a-z]+(\s*,\s*[a-z]+)+\s*\]?|\[[a-z]+\]")
_UNQUOTED_KEY = re.compile(r"(?<=[{,])\s*([A-Za-z_]\w*)\s*[:=]")  # Such as `score:` in a dict.
# A comma that no closing bracket follows before the next opening one.
_OUTER_COMMA = re.compile(r",(?![^{}]*\}|[^\[\]]*\]|[^()]*\))")


def parse_key_values(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Read pairs such as `size=3`, `size=3x5`, `undo=true` or `reward={score:0.01,loss:-10}`."""
    values: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals and text) or len(pair) > _MAX_PAIR_LENGTH:
            raise ValueError(f"expected key=value, such as size=3, not {brief(pair)}")
        key = key.replace("-", "_")
        if key in values:
            problem = f"{key} is given twice"
            if ":" in text:
                problem += f": if the shell split {key}={{...}} at its commas, put it in quotes"
            raise ValueError(problem)
        values[key] = _value(text)
    return values


def split_at_commas(text: str) -> list[str]:
    """Split a list of pairs or names, but not inside the brackets of a value."""
    return _OUTER_COMMA.split(text) if text else []


def _value(text: str) -> object:
    """Read one value. Text that is no constant, size, list or Python literal stays a string."""
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if sides := _SIZE.fullmatch(text):
        return [int(side) for side in sides.groups()]
    if _LIST_OF_WORDS.fullmatch(text):
        return re.findall(r"[a-z]+", text)
    # Shells strip the quotes around a dict's keys.
    literal = _UNQUOTED_KEY.sub(r'"\1":', text) if text.startswith("{") else text
    try:
        value = ast.literal_eval(literal)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text
    return list(value) if isinstance(value, tuple) else value
