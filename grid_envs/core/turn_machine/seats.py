"""Who plays each seat of an env, in the form that the turn machine reads."""

import numpy as np

from grid_envs.compiled.per_game.layouts import Scope
from grid_envs.compiled.per_game.methods import Choice
from grid_envs.core.batch import episode
from grid_envs.core.rules.game import defines
from grid_envs.core.rules.options import MAX_PLAYERS, GameT, Options
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.turn_machine.turn_kernel import CALLER, METHODS, OUTSIDE, RANDOM, RANDOM_SEAT
from grid_envs.support.arrays import struct


def plays_in_kernel(options: Options[GameT], opponent: object) -> bool:
    """Whether an entry of the `opponent` option moves inside the compiled step."""
    return isinstance(opponent, str) and opponent in ("random", *options.game.OPPONENTS)


def plays_outside(options: Options[GameT], opponent: object) -> bool:
    """Whether an entry of the `opponent` option is an agent that Python has to ask."""
    return opponent is not None and not plays_in_kernel(options, opponent)


def seating_of(rulebook: Rulebook[GameT]) -> Scope:
    """Tells the turn machine who plays, what an episode means, and which of its parts to hold."""
    options = rulebook.options
    methods: list[str] = []

    def player(entry: object) -> int:
        if entry is None:
            return CALLER
        if entry == "random":
            return RANDOM
        if entry not in methods:
            methods.append(str(entry))
        return METHODS + methods.index(str(entry))

    rivals = [
        OUTSIDE if plays_outside(options, each) else player(each) for each in options.opponents
    ]
    has_opener = options.opening and defines(rulebook.game, "opening_move")
    opener = player("opening_move" if has_opener else "random")
    plays_all = options.opponent is None
    has_starts = options.starts is not None
    settings = struct(  # A struct is data, so another value needs no other code.
        least_reward=rulebook.pay["loss_pay"] + min(rulebook.pay["survival_pay"], 0.0),
        seat=RANDOM_SEAT if options.seat == "random" else options.seat,
        opening=options.opening,
    )
    values = {
        "settings": settings,
        "limits": struct(**episode.limits(options)),
        # By how many turns after the caller each one moves.
        "players_after": (CALLER, *rivals, *[CALLER] * (MAX_PLAYERS - options.players)),
        "opener": opener,
        "methods": Choice("opponents", [rulebook.bound(name) for name in methods]),
        "every_action": np.ones(rulebook.actions, np.int8),
        "plays_all": plays_all,
        "plays_on": not plays_all or has_starts or options.opening > 0 or rulebook.outcomes > 0,
        "has_methods": bool(methods),
        "has_outside": OUTSIDE in rivals,
        "has_starts": has_starts,
    }
    return Scope("seating", values)
