"""The `train` command, which runs the example script that suits a game."""

import enum
import runpy
import sys
from pathlib import Path
from typing import Annotated

import typer

import grid_envs
from grid_envs.errors import needs_extra
from grid_envs.registry import preset
from grid_envs.support.console import import_games

# Flags that the command doesn't know, `--help` among them, are left for the script.
CONTEXT_SETTINGS = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": [],
}
_PACKAGE = Path(grid_envs.__file__).parent


class Method(enum.StrEnum):
    PPO = "ppo"
    ALPHAZERO = "alphazero"
    TD = "td"


def train(
    context: typer.Context,
    env_id: Annotated[str | None, typer.Argument(metavar="ID", help="An environment ID.")] = None,
    method: Annotated[Method, typer.Option(help="How to learn. td is for 2048.")] = Method.PPO,
    modules: Annotated[list[str] | None, typer.Option("--import", hidden=True)] = None,
) -> None:
    """Train an agent from scratch, into a run folder.

    `grid-envs train ID --help` lists the other flags, and the hyperparameters that --set changes.
    """
    from grid_envs.runs.scripts.flags import Invocation, invoked_by

    if env_id is None or env_id in ("-h", "--help"):
        print(context.get_help())
        return
    if env_id.startswith("-"):
        raise ValueError("give the ID before the flags, as in: grid-envs train Gomoku-v0 --seed 1")
    import_games(modules or ())
    script = str(_script_path(script_name(env_id, method)))

    words = ["grid-envs", "train", env_id]
    if method is not Method.PPO:
        words += ["--method", method.value]
    flags = list(context.args)
    for module in [*(context.find_root().params["modules"] or ()), *(modules or ())]:
        flags += ["--import", module]  # The commands that the script prints need them too.
    sys.argv = [script, *flags]
    with invoked_by(Invocation(words, env_id)), needs_extra("train"):
        runpy.run_path(script, run_name="__main__")


def script_name(env_id: str, method: Method) -> str:
    """Choose the script by the ID's own options, so that `--resume` chooses the same one."""
    from grid_envs.core.envs.factory import make_options

    family = preset(env_id).family
    game = make_options(env_id).game
    if family.recipe is not None:
        own_script: str | None = family.load("recipe")(method.value, game)
        if own_script is not None:
            return own_script
    if method is Method.ALPHAZERO:
        return "train_alphazero"
    if method is Method.PPO:
        return "train_self_play" if game.players > 1 else "train_one_player"
    raise ValueError(f"{env_id} has no recipe for --method {method}: choose ppo or alphazero")


def _script_path(name: str) -> Path:
    """A wheel has the scripts in the package's `recipes`, and a checkout in its `examples`."""
    in_wheel = _PACKAGE / "recipes"
    folder = in_wheel if in_wheel.is_dir() else _PACKAGE.parent / "examples"
    return folder / f"{name}.py"
