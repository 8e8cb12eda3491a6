"""A record's result in words."""

from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.recording import NO_WINNER
from grid_envs.records.record import Record, outcome, recording_class


def describe_result(record: Record) -> str | None:
    """Say who won, and whether the moves show it. Return None if the record has no result."""
    played = outcome(record)
    winner = played.winner if record.winner is None else record.winner
    if winner is None:
        return None
    caveat = ", though the moves don't decide the game" if played.winner is None else ""
    if winner == NO_WINNER:
        return f"Result: a draw{caveat}"
    name = f" ({record.players[winner]})" if winner < len(record.players) else ""
    players = make_options(record.env_id, **record.options).players
    seat = recording_class(record.env_id).seat_name(winner, players)
    return f"Result: {seat}{name} wins{caveat}"
