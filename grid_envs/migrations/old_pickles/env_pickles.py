"""Migrations of the pickled envs, options, states and simulators of releases 0.1 to 0.3."""

from typing import Any

from grid_envs.core.batch.state import State
from grid_envs.core.envs.seeding import UNKNOWN_SEED
from grid_envs.game2048.family import GAME_2048
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.migrations.old_pickles import positions
from grid_envs.migrations.old_pickles.old_pickle import OldPickle
from grid_envs.migrations.old_pickles.stand_ins import become
from grid_envs.planning import Simulator
from grid_envs.registry import Family

# Stand-ins for classes and functions that old pickles name.


class _PendingEngine:
    """Becomes an engine once the pickle has given it a state."""

    def __init__(self, family: Family, options: dict[str, Any], count: int, threads: int) -> None:
        self.fields = {"family": family, "options": options, "count": count, "threads": threads}

    def __setstate__(self, saved: State | dict[str, Any]) -> None:
        if isinstance(saved, dict):  # 0.3 stored the attributes of the state.
            attributes = saved
            saved = object.__new__(State)
            saved.__setstate__(attributes)
        fields = vars(self).pop("fields") | {"state": saved}
        become(self, fields["family"].load("engine")).from_stored(fields)


def restore(family: Family, part: str, *arguments: Any) -> object:
    """0.3 pickled an engine or an env as one of its family's parts."""
    if part == "engine":
        return _PendingEngine(family, *arguments)
    return object.__new__(family.load("env" if part == "env" else "vector_env"))


def build_2048_engine(options: dict[str, Any], count: int, threads: int) -> object:
    return _PendingEngine(GAME_2048, options, count, threads)


def simulator(options: object) -> object:
    """A simulator was pickled as a call with its options."""
    new = object.__new__(Simulator)
    new.from_stored({"options": options, "given_options": []})
    return new


class InARowEngine:
    """Up to 0.2, the in-a-row games had an engine of their own."""

    info = None  # A single env stored this function, to call it quickly.

    @staticmethod
    def build(options: dict[str, Any], count: int, threads: int) -> object:
        return _PendingEngine(IN_A_ROW, options, count, threads)


# Migrations.


def state(old: OldPickle) -> None:
    old.move("format", "data", "checksum", "memories", rules="game")
    if old.fields["format"] == 1 and "k" in old.fields["rules"]:
        old.fields = positions.in_a_row_state(old.fields)


def options(old: OldPickle) -> None:
    """0.2's simulators held every option as an attribute, beside two cached ones."""
    old.drop("reward_terms", "shaping_terms")
    old.fields["family"] = IN_A_ROW if "k" in old.attributes else GAME_2048
    old.fields["options"] = old.attributes
    old.attributes = {}


def env_maker(old: OldPickle) -> None:
    old.move("family", "part")


def single_env(old: OldPickle) -> None:
    _env(old)
    old.drop("_playing", "_report", "_observation", "_mask", "_info")
    old.drop("_action_count", "_mask_in_observation", "_raises")


def vector_env(old: OldPickle) -> None:
    _env(old)
    old.drop("_everyone", "_presence_keys", "_stand_in")
    old.move("num_envs", "autoreset_mode")
    old.move(max_episode_steps="_step_limit", pending_truncation="_cut_short")
    # 0.1 had none of the following.
    old.fields["copy"] = old.take("copy", True)
    old.fields["observation_mode"] = old.take("observation_mode", "same")
    old.fields["game_attributes"] = old.take("_given", {})
    seeds = _as_dict(old.take("_game_seeds", {"first": UNKNOWN_SEED, "own": {}}))
    old.fields["first_seed"] = seeds["first"]
    old.fields["game_seeds"] = seeds["own"]
    frame_lists = old.take("_frames")
    if frame_lists is not None:
        old.fields["frames"] = _as_dict(frame_lists)["_frames"]
        old.fields["frame_episodes"] = _as_dict(frame_lists)["_numbers"]


def sub_env(old: OldPickle) -> None:
    old.move(envs="_envs", game="_game")


def pettingzoo_env(old: OldPickle) -> None:
    old.drop("_players", "_seats", "_shared")
    old.move("game", last_board="_board", last_mask="_mask", last_viewer="_viewer")
    old.move(terminated="_terminated", cumulative_rewards="_cumulative_rewards")
    old.move(skip_agent_selection="_skip_agent_selection")


def simulator_states(old: OldPickle) -> None:
    """Only 0.2 stored the attributes of `States`. 0.3 called the constructor."""
    rules, rows = positions.simulator_positions(old.take("_rules"), old.take("_positions"))
    old.drop("_every_row")
    old.fields = {"rules": rules, "positions": rows}


def legal_sampler(old: OldPickle) -> None:
    old.move(generator="_rng", rng_states="_streams")


def _env(old: OldPickle) -> None:
    old.drop("_renderer")
    old.move("engine", "render_mode", started="_started")
    old.move(np_random="_np_random", np_random_seed="_np_random_seed")


def _as_dict(part: object) -> dict[str, Any]:
    """0.2 stored some parts of a vector env as objects, and 0.3 as dicts of their attributes."""
    return part if isinstance(part, dict) else vars(part)
