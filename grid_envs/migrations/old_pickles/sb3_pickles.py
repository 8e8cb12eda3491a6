"""Migrations of the pickled SB3 envs, callbacks and policies of releases 0.1 to 0.3."""

from typing import Any

from grid_envs.core.provenance.permissions import names_of
from grid_envs.migrations.old_pickles.old_pickle import OldPickle
from grid_envs.migrations.old_pickles.stand_ins import become
from grid_envs.pickling import class_of
from grid_envs.sb3.envs.monitoring import BatchMonitor
from grid_envs.sb3.policies.ntuple_table import layout_of

_SCORER_BUFFERS = {"orders": "cell_orders", "pulls": "corner_weights", "pairing": "pair_encoder"}


class Scorer:
    """Becomes the network of an `AfterstatePolicy`, whose constant buffers have new names."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        buffers = {
            _SCORER_BUFFERS.get(name, name): buffer for name, buffer in state["_buffers"].items()
        }
        state = state | {"_buffers": buffers, "_non_persistent_buffers_set": set(buffers)}
        become(self, class_of("afterstate network")).__setstate__(state)


class NTupleOptimizer:
    """Becomes the optimizer of an `NTuplePolicy`.

    Up to 0.2 it was pickled without its table, so such a policy plays but can't learn further.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        become(self, class_of("n-tuple optimizer")).__setstate__({"_table": None} | state)


def vec_env(old: OldPickle) -> None:
    # `step_wait` was a patch for an off-policy learner, which applies it again.
    old.drop("_is_new", "step_wait")
    old.move("games", "monitor", full_info="_full_info", actions="_actions")
    old.move(next_seeds="_seeds", next_options="_options")
    if "monitor" not in old.fields:  # In 0.1, the env itself kept the running sums.
        monitor = BatchMonitor(old.attributes["num_envs"])
        monitor.returns = old.take("_returns")
        monitor.lengths = old.take("_lengths")
        monitor.t_start = old.take("_began")
        old.fields["monitor"] = monitor


def monitor(old: OldPickle) -> None:
    old.move("returns", "lengths", "t_start", "total_steps", "info_keywords")
    old.move(log="_log", writers="_writers")
    old.fields["started_late"] = old.take("part_games")


def opponent_pool(old: OldPickle) -> None:
    old.drop("_random", "_lots", "_last_turn")
    old.move("snapshots", members="_members", thresholds="_bounds", blunders="_blunders")
    old.fields["owned"] = old.take("_built", ())


def self_play(old: OldPickle) -> None:
    """The pool was complete from the start, so the settings that would build one are unused."""
    old.move("pool", every="_every", next_snapshot_step="_due")
    trust, may_differ = old.take("_consent", (False, ()))
    old.fields["trust"] = trust
    old.fields["may_differ"] = names_of(may_differ)
    old.fields["has_default_pool"] = False


def n_tuple_table(old: OldPickle) -> None:
    old.drop("_pending", "_workers")
    old.move("weights", history="_history", tuple_count="_tuples", threads="_threads")
    if "table" in old.attributes:  # 0.1 kept the weights and their history in one array.
        table = old.take("table")
        old.fields["weights"] = table[:, 0].copy()
        old.fields["history"] = table[:, 1:].copy()
        layout = layout_of(old.take("features"))
    else:
        layout = old.take("_reading")
    old.fields |= dict(zip(("cells", "scales", "offsets"), layout, strict=True))
