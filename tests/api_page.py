"""Writes docs/api.md from the docstrings: `python -m tests.api_page`."""

import importlib
import inspect
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/api.md"
MODULES = """
agents benchmark evaluation game2048.agents.td multiagent planning records registry runs sampling
sb3 ui
"""
ENVS = {
    "Every single env": "core.env:GridEnv",
    "Every vector env": "core.vector:GridVectorEnv",
    "2048": "game2048.env:Grid2048Env",
    "In-a-row": "inarow.env:InARowEnv",
    "In-a-row, vector": "inarow.env:InARowVectorEnv",
}
INTERNAL = ("advance", "require_reset", "start")  # Of the envs: what only the other forms call.
HEADER = """# API reference

This page is written from the docstrings by `python -m tests.api_page`. It lists every public name.
An env's options, spaces and `info` keys are in `help(env.unwrapped)`, and on the pages for
[all environments](environments.md), [2048](2048.md) and [in-a-row](in-a-row.md).
"""


def signature(function):
    given = inspect.signature(function)
    kept = [p.replace(annotation=p.empty) for p in given.parameters.values() if p.name != "self"]
    text = str(given.replace(parameters=kept, return_annotation=given.empty))
    return re.sub(r"<([\w.]+): [^>]*>", r"\1", text).replace("<factory>", "...")


def prose(text):
    """A docstring as Markdown, with `:param name:` as a list item."""
    return re.sub(r"^:param (\w+):", r"- `\1`:", text, flags=re.M).replace("\n    ", "\n  ")


def members(cls, hidden=()):
    """A line for each documented method and property that the class itself defines."""
    for name, value in vars(cls).items():
        target = getattr(value, "__func__", getattr(value, "fget", getattr(value, "func", value)))
        public = not name.startswith("_") and name not in hidden
        if public and inspect.isfunction(target) and target.__doc__:
            call = signature(getattr(cls, name)) if callable(getattr(cls, name)) else ""
            summary = " ".join(inspect.getdoc(target).split("\n\n")[0].split())
            yield f"- `.{name}{call}`: {summary}"


def entry(name, thing):
    assert thing.__doc__, f"{name} has no docstring"
    is_error = inspect.isclass(thing) and issubclass(thing, Exception | dict)
    parts = [f"### `{name}{'' if is_error else signature(thing)}`", prose(inspect.getdoc(thing))]
    if inspect.isclass(thing) and (lines := list(members(thing))):
        parts += ["Its members are:", "\n".join(lines)]
    return "\n\n".join(parts)


def section(path):
    module, entries, values = importlib.import_module(path), [], []
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isclass(thing) or inspect.isfunction(thing):
            entries.append(entry(name, thing))
        else:
            values.append(f"`{name}`")
    intro = inspect.getdoc(module) + (f"\n\nValues: {', '.join(values)}." if values else "")
    return "\n\n".join([f"## `{path}`", intro, *entries])


def page():
    parts = [HEADER, "## The methods of `env.unwrapped`"]
    for title, place in ENVS.items():
        module, name = place.split(":")
        cls = getattr(importlib.import_module(f"grid_envs.{module}"), name)
        parts += [f"### {title}", "\n".join(members(cls, INTERNAL))]
    parts += map(section, ["grid_envs", *(f"grid_envs.{name}" for name in MODULES.split())])
    return "\n\n".join(part.strip() for part in parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
