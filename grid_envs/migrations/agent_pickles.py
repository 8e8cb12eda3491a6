"""Migrations of the pickled agents of releases 0.1 to 0.3 that play without a model."""

from grid_envs.migrations.old_pickle import OldPickle


def agent(old: OldPickle) -> None:
    if "_stream" in old.attributes:
        old.attributes["rng_state"] = old.take("_stream")


def rules_agent(old: OldPickle) -> None:
    """Up to 0.2, the greedy in-a-row agent had a class of its own."""
    old.fields["method"] = old.take("method", "greedy")


def callable_agent(old: OldPickle) -> None:
    old.move("policy", "role")
