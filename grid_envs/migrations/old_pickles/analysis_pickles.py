"""Migrations of the pickled analyses of release 0.3, and of their scenes."""

import dataclasses

import numpy as np

from grid_envs.migrations.old_pickles.old_pickle import OldPickle

_LAST_MOVE = "   Last move: "
_TO_MOVE = " to move"


def analysis(old: OldPickle) -> None:
    """0.3 held a method of the game, to name the actions."""
    old.move("seat", "moves", scene="_scene", legend="_legend")
    name_of = old.take("_name")
    lines = [move["line"] for move in old.fields["moves"]]
    old.fields["action_names"] = {action: name_of(action) for line in lines for action in line}


def grid_scene(old: OldPickle) -> None:
    """0.3 kept the text of the status in place of a snapshot, so this makes one that reads alike.

    An analysis is always of a game that goes on. The seat to move becomes the only seat.
    """
    caption, status = old.take("status")
    turn_text, _, last_name = status.partition(_LAST_MOVE)
    mover, _, illegal_note = turn_text.rpartition(_TO_MOVE)
    actions = old.take("actions")
    last_cells = old.take("last")
    legal_actions = old.take("legal")
    legal = np.zeros(max(legal_actions, default=0) + 1, np.bool_)
    legal[legal_actions] = True
    old.fields["snapshot"] = {
        "board": old.take("board"),
        "legal": legal,
        "players": 1,
        "turn": 0,
        "last": int(actions.flat[last_cells[0]]) if last_cells else None,
        "last_name": last_name or None,
        "scores": (0.0,),
        "winner": None,
        "illegal": bool(illegal_note),
        "terminated": False,
        "truncated": False,
    }
    old.fields["look"] = dataclasses.replace(old.take("look"), seats=[mover], caption=caption)
    # A heat map, even an empty one, hides the marks of the legal moves.
    heat = old.take("heat")
    old.fields["heat"] = None if old.take("playable") else heat
    old.move("is_grid", own_text="_own_text")
    old.drop("cell_of")
    old.fields |= {"style": None, "line": (), "forbidden": ()}
