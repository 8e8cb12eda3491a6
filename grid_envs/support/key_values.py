"""`KEY=VALUE` pairs, as people type them on a command line."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from grid_envs.support.checks import brief

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_LONGEST = 4096


def parse_key_values(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Read pairs such as `size=3`, `size=3x5`, `undo=true` or `shaping={"empty": 0.5}`."""
    settings: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals and text) or len(pair) > _LONGEST:
            raise ValueError(f"expected key=value, such as size=3, not {brief(pair)}")
        key = key.replace("-", "_")
        if key in settings:
            raise ValueError(f"{key} is given twice")
        settings[key] = _value(text)
    return settings


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if sides := re.fullmatch(r"(\d{1,9})\s*[x×]\s*(\d{1,9})", text, re.IGNORECASE):
        return [int(side) for side in sides.groups()]
    if re.fullmatch(r"\[?\s*[a-z]+(\s*,\s*[a-z]+)+\s*\]?|\[[a-z]+\]", text):
        return re.findall(r"[a-z]+", text)
    try:
        value = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text
    return list(value) if isinstance(value, tuple) else value
