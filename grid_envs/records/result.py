"""A record's result in words."""

from grid_envs.core.defaults.recording import NO_WINNER
from grid_envs.core.envs.factory import make_options
from grid_envs.records.record import Record, outcome, recording_class


def describe_result(record: Record) -> str | None:
    """Who won, and whether the moves show it. None if the record has no result."""
    played = outcome(record)
    winner = played.winner if record.winner is None else record.winner
    if winner is None:
        return None
    stated = "" if played.winner is not None else ", though the moves don't decide the game"
    if winner == NO_WINNER:
        return f"Result: a draw{stated}"
    name = f" ({record.players[winner]})" if winner < len(record.players) else ""
    players = make_options(record.env_id, **record.options).players
    return f"Result: {recording_class(record.env_id).seat_name(winner, players)}{name} wins{stated}"
