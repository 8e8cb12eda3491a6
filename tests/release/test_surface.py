"""Every public name of the release is still there, and takes the arguments that it took."""

import ast
import json
import re

from tests.driving import ROOT
from tests.release.behaviour import surface

RELEASED = json.loads((ROOT / "tests/stored/format-1/surface.json").read_text())
REQUIRED = "no default"


def parameters(signature):
    """The positional parameters' names, and every parameter's default."""
    found = ast.parse(
        "def f" + re.sub(r"<(?:[^<>]|<[^<>]*>)*>", lambda m: repr(m[0]), signature) + ": ..."
    )
    given = found.body[0].args
    positional = [each.arg for each in given.posonlyargs + given.args]
    defaults = dict.fromkeys(positional, REQUIRED)
    defaults |= zip(positional[::-1], map(ast.unparse, given.defaults[::-1]), strict=False)
    for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        defaults[each.arg] = REQUIRED if default is None else ast.unparse(default)
    stars = {"*": given.vararg, "**": given.kwarg}
    return positional, defaults | {star: "" for star, there in stars.items() if there}


def still_fits(old, new):
    (old_positional, old_defaults), (positional, defaults) = parameters(old), parameters(new)
    added = [default for name, default in defaults.items() if name not in old_defaults]
    return (
        positional[: len(old_positional)] == old_positional
        and all(name in defaults for name in old_defaults)
        and all(value in (defaults[name], REQUIRED) for name, value in old_defaults.items())
        and REQUIRED not in added
    )


def test_what_counts_as_a_break():
    old = "(a, b=1, *, c=2)"
    assert still_fits(old, "(a=0, b=1, d=3, *, c=2, e=4)")
    for new in ("(b, a=1, *, c=2)", "(a, b=2, *, c=2)", "(a, b=1)", "(a, b=1, *, c=2, d)"):
        assert not still_fits(old, new)


def test_no_released_name_or_parameter_is_lost():
    now = surface()
    assert sorted(RELEASED.keys() - now.keys()) == []
    changed = {name: now[name] for name, old in RELEASED.items() if old and now[name] != old}
    assert {name: new for name, new in changed.items() if not still_fits(RELEASED[name], new)} == {}
