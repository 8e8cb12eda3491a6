"""Migrations of the pickled agents of releases 0.1 to 0.3."""

from grid_envs.migrations.old_pickles.old_pickle import OldPickle
from grid_envs.support.arrays import struct


class DefaultNumber(int):
    """Stands in for the default number of simulations, which the caller didn't give."""


def agent(old: OldPickle) -> None:
    if "_stream" in old.attributes:
        old.attributes["rng_state"] = old.take("_stream")


def rules_agent(old: OldPickle) -> None:
    """Up to 0.2, the greedy in-a-row agent had a class of its own."""
    old.fields["method"] = old.take("method", "greedy")


def callable_agent(old: OldPickle) -> None:
    old.move("policy", "role")


def mcts(old: OldPickle) -> None:
    """0.2 had only a model, its training's options, a discount and a number of simulations."""
    old.drop("_plans", "_subtrees")
    old.move(model="_model", training_options="_given", discount="_discount")
    simulations = old.take("simulations")
    old.fields["simulations"] = None if isinstance(simulations, DefaultNumber) else simulations
    old.fields["seconds"] = old.take("seconds")
    old.fields["leaves"] = old.take("_leaves", 1)
    old.fields["reuse"] = old.take("_reuse")
    old.fields["statistics"] = old.take("_statistics")
    constants = old.take("_constants", ())
    old.fields["constants"] = dict(zip(("width", "curiosity", "caution"), constants, strict=False))
    old.fields["permissions"] = dict(
        zip(("trust", "named"), old.take("_consent", ()), strict=False)
    )


def expectimax(old: OldPickle) -> None:
    old.drop("_seen", "_salt")
    old.move("depth", "seconds", "network")


def n_tuple_network(old: OldPickle) -> None:
    old.drop("features", "_initial")
    old.move("size", "tuples", "optimism", "weights", "coherence")
    old.fields["provenance"] = old.take("origin")


def td_learner(old: OldPickle) -> None:
    """The struct of the rules has since lost a field."""
    old.move("network", players="_players")
    rules = old.take("_rules")
    names = [name for name in rules.dtype.names if name != "shaped"]
    old.fields["rules"] = struct(**{name: rules[name] for name in names})


def perfect_2048(old: OldPickle) -> None:
    old.drop("_solver", "_solutions", "_solved")


def in_a_row_search(old: OldPickle) -> None:
    old.move("nodes", "seconds")


def gomocup(old: OldPickle) -> None:
    old.drop("_process", "_game", "_known")
    old.move("arguments", "seconds", "timeout")
