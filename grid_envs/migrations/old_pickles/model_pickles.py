"""Migrations of the pickled evaluators and model agents of releases 0.1 to 0.3."""

from typing import Any

from grid_envs.migrations.old_pickles.old_pickle import OldPickle
from grid_envs.migrations.provenance import upgrade_note
from grid_envs.pickling import Stored, class_of

_TRAINED = ("policy", "statistics", "gamma", "provenance", "lacks_statistics")

# A provenance held what its model's caller had permitted, which is now the agent's `may_differ`.
# This attribute carries the names from the provenance through the evaluator to the agent.
_PERMITTED = "may_differ"


def provenance(old: OldPickle) -> None:
    permitted = old.take("_named")
    old.fields = upgrade_note(old.attributes)
    old.attributes = {_PERMITTED: permitted} if permitted else {}


def evaluator(old: OldPickle) -> None:
    """The evaluators of modules and ONNX files find their provenance again."""
    old.move("function", "takes_dict", "module")
    old.drop("is_user_supplied", "gamma")
    permitted = _take_permitted(old.take("origin"))
    if permitted:
        old.attributes[_PERMITTED] = permitted


def onnx_evaluator(old: OldPickle) -> None:
    """The pickle has already called the constructor, with the content and the name."""
    old.fields["content"] = old.instance.to_stored()["content"]
    old.fields["name"] = old.instance.to_stored()["name"]


def sb3_evaluator(trained: tuple[Any, ...]) -> object:
    """Return the evaluator for the values of a `Trained`, which has gained fields over time."""
    fields = dict(zip(_TRAINED, trained, strict=False))
    new: Stored = object.__new__(class_of("sb3 evaluator"))
    new.from_stored(fields)
    permitted = _take_permitted(fields.get("provenance"))
    if permitted:
        setattr(new, _PERMITTED, permitted)
    return new


def evaluator_agent(old: OldPickle) -> None:
    old.drop("_kinds", "_heads", "_memory", "_memories")
    old.move("evaluator", "deterministic")
    old.fields["observation"] = old.take("_given", {}).get("observation")
    if "policy" in old.attributes:  # SB3 models had an agent of their own.
        policy = old.take("policy")
        old.fields["evaluator"] = sb3_evaluator(old.take("model", (policy,)))
    permitted = _take_permitted(old.fields["evaluator"])
    if permitted:
        old.attributes["may_differ"] = permitted


def _take_permitted(holder: object) -> frozenset[str]:
    permitted: frozenset[str] = getattr(holder, "__dict__", {}).pop(_PERMITTED, frozenset())
    return permitted
