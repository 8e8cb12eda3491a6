"""Writes docs/api.md from the docstrings: `python -m tests.api_page`."""

import importlib
import inspect
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/api.md"
MODULES = """
agents alphazero benchmark evaluation game2048.agents.td multiagent planning pretrained records runs
sampling sb3 ui
"""
ENVS = {
    "Every game": "core.envs.env:GridEnv",
    "Every game but 2048": "core.turn_machine.turn_envs:TurnEnv",
    "2048": "game2048.env:Grid2048Env",
}
GUIDES = {  # A place in the manual, and the names that it describes.
    "adding-a-game.md": "Game check register",
    "agents.md": "Agent make",
    "alphazero.md": "AlphaZero LinePolicy",
    "command.md": "play watch",
    "environments.md": "env",
    "evaluation.md": "Evaluation Tournament evaluate tournament",
    "experiments.md": "Comparison collect compare",
    "export.md": "export_onnx",
    "planning.md": "Analysis MCTS SearchResult Simulator States analyse search",
    "policies.md": """AfterstatePolicy BoardCNN LateStarts Learner NTuplePolicy Network
        PerCellPolicy SelfPlay""",
    "records.md": "Record RecordEpisodes load save",
    "training.md": "RunCallback argument_parser make_vec_env",
    "runs.md": "RunInfo",
}
GUIDE_OF = {name: guide for guide, names in GUIDES.items() for name in names.split()}
INTERNAL = ("advance", "require_reset", "restore", "start")  # The envs' own plumbing.
FIELDS = {"param": r"`\1`", "ivar": r"`.\1`", "raises": r"Raises `\1`"}
HEADER = """# API reference

Every public name, from its docstring. An entry that links to a guide is cut short. `help()` shows
it all, and `help(env.unwrapped)` an env's options, spaces and `info` keys.

## The members of `env.unwrapped`

A [vector env](environments.md#many-games-at-once) has those of the first list with an entry for
each game, and `set_opponent` where the single env does.
"""


def signature(function):
    given = inspect.signature(function)
    kept = [p.replace(annotation=p.empty) for p in given.parameters.values() if p.name != "self"]
    text = str(given.replace(parameters=kept, return_annotation=given.empty))
    return re.sub(r"<([\w.]+): [^>]*>", r"\1", text).replace("<factory>", "...")


def prose(text):
    """A docstring as Markdown, with each field, such as `:param name:`, as a list item."""
    for field, item in FIELDS.items():
        text = re.sub(rf"^:{field} (\w+):", rf"- {item}:", text, flags=re.M)
    return text.replace("\n    ", "\n  ")


def summary(thing):
    return " ".join(inspect.getdoc(thing).split("\n\n")[0].split())


def members(cls, hidden=()):
    """A line for each documented method and property that the class's own module gives it."""
    bases = [base for base in reversed(cls.__mro__) if base.__module__ == cls.__module__]
    for name, value in {k: v for base in bases for k, v in vars(base).items()}.items():
        target = getattr(value, "__func__", getattr(value, "fget", getattr(value, "func", value)))
        public = not name.startswith("_") and name not in hidden
        if public and inspect.isfunction(target) and target.__doc__:
            call = signature(getattr(cls, name)) if callable(getattr(cls, name)) else ""
            yield f"- `.{name}{call}`: {summary(target)}"


def entry(name, thing):
    assert thing.__doc__, f"{name} has no docstring"
    is_error = inspect.isclass(thing) and issubclass(thing, Exception | dict)
    heading = f"### `{name}{'' if is_error else signature(thing)}`"
    listed = list(members(thing)) if inspect.isclass(thing) else []
    text = prose(inspect.getdoc(thing))
    if name in GUIDE_OF:
        text = f"[Guide]({GUIDE_OF[name]}). {summary(thing)}"
        listed = [" ".join(re.search("`.*?`", item)[0] for item in listed)]
    return "\n\n".join([heading, text, "\n".join(listed)]).strip()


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
    parts = [HEADER]
    for title, place in ENVS.items():
        module, name = place.split(":")
        cls = getattr(importlib.import_module(f"grid_envs.{module}"), name)
        parts += [f"### {title}", "\n".join(members(cls, INTERNAL))]
    parts += map(section, ["grid_envs", *(f"grid_envs.{name}" for name in MODULES.split())])
    return "\n\n".join(part.strip() for part in parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
