"""The command-line flags that every training script takes."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from grid_envs.registry import preset
from grid_envs.runs.scripts.hyperparameters import describe_defaults
from grid_envs.support.console import import_games
from grid_envs.support.key_values import parse_key_values

DefaultsFor = Callable[[str, dict[str, Any], dict[str, Any]], Mapping[str, object]]
"""A function from the ID, a script's settings and the env options to its hyperparameters."""


class Invocation(NamedTuple):
    """How `grid-envs train` was called: the words before the script's flags, and the ID in them."""

    words: Sequence[str]
    env_id: str


_invocation: ContextVar[Invocation | None] = ContextVar("invocation", default=None)


@contextmanager
def invoked_by(invocation: Invocation) -> Iterator[None]:
    """Within the block, a script's parser takes its ID and its program name from a command."""
    token = _invocation.set(invocation)
    try:
        yield
    finally:
        _invocation.reset(token)


@dataclass
class Script:
    """What a training script has declared about itself. Its parsed flags carry it as `script`.

    `argument_parser` explains the fields, and `ScriptParser.add_setting` fills in `settings`.
    """

    name: str
    env: str
    minutes: float
    hyperparameters: Mapping[str, object] | DefaultsFor
    fixed: Collection[str]
    settings: dict[str, object] = field(default_factory=dict)

    def defaults(
        self, env_id: str, settings: dict[str, object], options: dict[str, object]
    ) -> Mapping[str, object]:
        """Return the hyperparameters' defaults for an ID under these settings and env options."""
        if callable(self.hyperparameters):
            return self.hyperparameters(env_id, settings, options)
        return self.hyperparameters


class ScriptParser(argparse.ArgumentParser):
    """An `ArgumentParser` whose `--help` gives the defaults for the ID and settings typed with it.

    A mistake in the flags raises `ValueError`, which `reporting_mistakes` prints as one line.
    """

    def __init__(self, description: str | None, script: Script) -> None:
        invocation = _invocation.get()
        program = invocation.words if invocation else ["python", sys.argv[0]]
        super().__init__(
            prog=command_line(*program),
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            add_help=False,
        )
        self._script = script
        self._help_texts: list[tuple[argparse.Action, str, object]] = []
        self.set_defaults(script=script)
        self.add_argument("-h", "--help", action="store_true", help="show this help and exit")

    def add_setting(self, flag: str, default: object, **keywords: Any) -> None:
        """Add a flag, such as `--policy`, whose value a resumed run keeps and can't change.

        The value is in `run.info.settings`, and `--set` takes it too. The keywords are those of
        `add_argument`.
        """
        action = self.add_argument(flag, **keywords)
        self._script.settings[action.dest] = default
        self.show_default(action, default)

    def show_default(self, flag: argparse.Action, otherwise: object = None) -> None:
        """End a flag's help with its default, or with `otherwise` while the default is None."""
        self._help_texts.append((flag, flag.help or "", otherwise))

    def format_help(self) -> str:
        # A script may call `set_defaults` after the flags were added, so the texts are made last.
        for flag, text, otherwise in self._help_texts:
            default = otherwise if flag.default is None else flag.default
            flag.help = f"{text} (default: {default})".replace("%", "%%").strip()
        return super().format_help()

    def parse_known_args(  # type: ignore[override]  # Only the overload for a Namespace is needed.
        self, args: Sequence[str] | None = None, namespace: argparse.Namespace | None = None
    ) -> tuple[argparse.Namespace, list[str]]:
        parsed, unknown = super().parse_known_args(args, namespace or argparse.Namespace())
        self._read_settings_among_set(parsed)
        if parsed.help:
            print(self.format_help() + self._hyperparameter_help(parsed), end="")
            self.exit()
        typed = sys.argv[1:] if args is None else args
        parsed.command_line = f"{self.prog} {command_line(*typed)}".rstrip()
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)

    def _read_settings_among_set(self, args: argparse.Namespace) -> None:
        """Take `--set policy=net` as `--policy net`, if the script has that setting."""
        for pair in list(args.set or ()):
            key, _, text = pair.partition("=")
            if key in self._script.settings:
                args.set.remove(pair)
                super().parse_known_args([f"{_flag_of(key)}={text}"], args)

    def _hyperparameter_help(self, args: argparse.Namespace) -> str:
        script = self._script
        if not script.hyperparameters:
            return ""
        import_games(args.modules)
        env_id = bare_id(args.env or script.env)
        preset(env_id)  # This refuses an unknown ID.
        settings = script.settings | given_settings(args, script.settings)
        case = "".join(f" {_flag_of(name)} {value}" for name, value in settings.items())
        defaults = describe_defaults(
            script.defaults(env_id, settings, parse_key_values(args.option))
        )
        return f"\nhyperparameters for --set, with their defaults for {env_id}{case}:\n{defaults}\n"


def argument_parser(
    description: str | None,
    *,
    name: str,
    env: str,
    minutes: float,
    episodes: int | None = None,
    hyperparameters: Mapping[str, object] | DefaultsFor | None = None,
    fixed: Collection[str] = (),
) -> ScriptParser:
    """Make a parser with the flags that every training script takes. A script may add its own.

    :param description: Shown by `--help`.
    :param name: Runs go to `runs/NAME` unless `--out` is given.
    :param env: The default of `--env`.
    :param minutes: The default budget.
    :param episodes: The default number of games in the final evaluation.
    :param hyperparameters: The keys that `--set` takes, with their defaults, or a function that
        returns such a dict for `(env_id, settings, options)`. For `--help`, the env options are
        only those typed. A value must have the type of its default, and a default of None takes
        any number. `Run.hyperparameters` has the values.
    :param fixed: The keys that can't change when a run is resumed, such as a network's sizes.
    """
    parser = ScriptParser(description, Script(name, env, minutes, hyperparameters or {}, fixed))
    _add_game_flags(parser, env)
    _add_training_flags(parser, minutes)
    _add_folder_flags(parser, name)
    _add_evaluation_flags(parser, episodes)
    return parser


def _add_game_flags(parser: ScriptParser, env: str) -> None:
    if invocation := _invocation.get():
        parser.set_defaults(env=invocation.env_id)
    else:
        parser.show_default(parser.add_argument("--env", metavar="ID"), env)
    parser.add_argument(
        "--import",
        action="append",
        default=[],
        dest="modules",
        metavar="MODULE",
        help="a module that registers a game of your own",
    )
    parser.add_argument(
        "--option", action="append", metavar="KEY=VALUE", help="an env option; may be repeated"
    )


def _add_training_flags(parser: ScriptParser, minutes: float) -> None:
    parser.add_argument(
        "--set", action="append", metavar="KEY=VALUE", help="a hyperparameter; may be repeated"
    )
    budget = parser.add_mutually_exclusive_group()
    flag = budget.add_argument("--minutes", type=float, help="time to train for")
    parser.show_default(flag, f"{minutes:g}")
    flag = budget.add_argument("--steps", type=int, help="steps to train for")
    parser.show_default(flag, "go by the time")
    flag = parser.add_argument("--seed", type=int)
    parser.show_default(flag, 0)
    flag = parser.add_argument("--device", default="cpu", help="a PyTorch device, such as cuda")
    parser.show_default(flag)


def _add_folder_flags(parser: ScriptParser, name: str) -> None:
    flag = parser.add_argument("--out", type=Path, metavar="DIR", help="the run folder")
    parser.show_default(flag, f"runs/{name}")
    parser.add_argument(
        "--resume", action="store_true", help="continue the run in --out, or the latest one"
    )
    parser.add_argument(
        "--may-differ",
        action="append",
        default=[],
        metavar="OPTION",
        help="resume although this option has changed, or with 'rules' although the game has",
    )
    parser.add_argument(
        "--trust", action="store_true", help="resume a run even if opening it could run its code"
    )
    parser.add_argument("--tensorboard", action="store_true", help="log to DIR/tensorboard")


def _add_evaluation_flags(parser: ScriptParser, episodes: int | None) -> None:
    flag = parser.add_argument(
        "--episodes", type=int, default=episodes, help="games in the final evaluation"
    )
    parser.show_default(flag, "1,000, or 100 where games hardly ever end")
    flag = parser.add_argument(
        "--evaluate-every", type=int, metavar="STEPS", help="steps between evaluations"
    )
    parser.show_default(flag, "at each tenth of the budget, and more often if that is cheap")
    flag = parser.add_argument(
        "--keep", type=int, metavar="N", help="checkpoints to keep, beside the best"
    )
    parser.show_default(flag, 0)


def given_settings(args: argparse.Namespace, names: Collection[str]) -> dict[str, object]:
    """Return the settings among `names` whose flags were typed."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def bare_id(env_id: str) -> str:
    """Return an ID without Gymnasium's optional `grid_envs:` prefix."""
    return env_id.removeprefix("grid_envs:")


def command_line(*words: str) -> str:
    """Join and quote words as this system's shell needs them typed."""
    if sys.platform == "win32":
        return subprocess.list2cmdline(words)
    return shlex.join(words)


def typed_path(folder: Path) -> str:
    """Spell a folder for a command, where a bare name could pass for a flag, an ID or an agent."""
    is_unmistakable = len(folder.parts) > 1 and not str(folder).startswith("-")
    return str(folder) if is_unmistakable else f".{os.sep}{folder}"
