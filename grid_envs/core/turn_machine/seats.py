"""Who plays each seat of an env, as the turn machine's kernel reads it."""

import numpy as np

from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.compiled.per_game.methods import Choice
from grid_envs.core.batch import episode
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import MAX_PLAYERS, GameT, Options
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.turn_machine.turn_kernel import (
    CALLER,
    FIRST_METHOD,
    OUTSIDE,
    RANDOM,
    RANDOM_SEAT,
)
from grid_envs.support.arrays import struct


def plays_in_kernel(options: Options[GameT], opponent: object) -> bool:
    """Whether an entry of the `opponent` option moves inside the compiled step."""
    return isinstance(opponent, str) and opponent in ("random", *options.game.OPPONENTS)


def plays_outside(options: Options[GameT], opponent: object) -> bool:
    """Whether an entry of the `opponent` option is an agent that Python has to ask."""
    return opponent is not None and not plays_in_kernel(options, opponent)


def seating_of(rulebook: Rulebook[GameT]) -> Scope:
    """The kernel's `seating`: who plays, how episodes end, and which parts have to be compiled."""
    options = rulebook.options
    methods: list[str] = []

    def player_code(entry: object) -> int:
        if entry is None:
            return CALLER
        if entry == "random":
            return RANDOM
        if entry not in methods:
            methods.append(str(entry))
        return FIRST_METHOD + methods.index(str(entry))

    opponents = [
        OUTSIDE if plays_outside(options, entry) else player_code(entry)
        for entry in options.opponents
    ]
    padding = [CALLER] * (MAX_PLAYERS - options.players)  # One kernel serves any number of players.
    has_opening = options.opening > 0
    has_opener = has_opening and defines(rulebook.game, "opening_move")
    opener = player_code("opening_move" if has_opener else "random")
    plays_all = options.opponent is None
    has_starts = options.starts is not None
    weights = rulebook.reward_weights
    settings = struct(  # A struct is data, so changing one of these values compiles nothing.
        least_reward=weights.loss_reward + min(weights.survival_reward, 0.0),
        seat=RANDOM_SEAT if options.seat == "random" else options.seat,
        opening=options.opening,
    )
    values = {
        "settings": settings,
        "limits": struct(**episode.limits(options)),
        "players_after": (CALLER, *opponents, *padding),  # In turn order, from the caller on.
        "opener": opener,  # Who makes the opening moves.
        "methods": Choice("opponents", [rulebook.bound(name) for name in methods]),
        "every_action": np.ones(rulebook.actions, np.int8),
        "plays_all": plays_all,  # The caller plays every seat.
        # The kernel may have moves of its own to make, or a reset to attempt again.
        "plays_on": not plays_all or has_starts or has_opening or rulebook.outcomes > 0,
        "has_methods": bool(methods),
        "has_outside": OUTSIDE in opponents,
        "has_starts": has_starts,
    }
    return Scope("seating", values)
