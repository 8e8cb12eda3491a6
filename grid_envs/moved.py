"""Module paths of earlier releases, which users' programs and pickles still hold."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {  # An old path, and the modules that now hold its names.
    "core.actions": ("core.batch.action_checks",),
    "core.agent": ("core.players.agent",),
    "core.assumptions": ("core.validation.assumptions",),
    "core.consent": ("core.provenance.permissions",),
    "core.engine": ("core.batch.engine",),
    "core.entry_points": ("core.envs.entry_points",),
    "core.env": ("core.envs.env",),
    "core.episode": ("core.batch.episode",),
    "core.evaluator": ("core.players.evaluator",),
    "core.fingerprint": ("core.provenance.fingerprint",),
    "core.game": ("core.rules.game",),
    "core.hidden": ("core.validation.hidden",),
    "core.judge": ("core.defaults.metrics",),
    "core.making": ("core.envs.factory",),
    "core.match": ("core.defaults.match",),
    "core.measures": ("core.defaults.curve_measures",),
    "core.move_log": ("core.turn_machine.move_log",),
    "core.notation": ("core.rules.notation",),
    "core.options": ("core.rules.options",),
    "core.origin": ("core.provenance.training_setup",),
    "core.paying": ("core.batch.custom_rewards",),
    "core.plain_play": ("core.rules.dry_run",),
    "core.position": ("core.rules.position",),
    "core.random_games": ("core.validation.random_games",),
    "core.recording": ("core.defaults.recording",),
    "core.registering": ("core.envs.registration",),
    "core.rendering": ("core.envs.rendering",),
    "core.rulebook": ("core.rules.rulebook",),
    "core.score_judge": ("core.defaults.score_metrics",),
    "core.seat_view": ("core.turn_machine.seat_view",),
    "core.seating": ("core.turn_machine.seats",),
    "core.seeding": ("core.envs.seeding",),
    "core.start_lists": ("core.rules.opening_book",),
    "core.starts": ("core.batch.reset_options",),
    "core.state": ("core.batch.state",),
    "core.stepping": ("core.envs.vector_step",),
    "core.streams": ("core.rules.prng",),
    "core.sub_envs": ("core.envs.sub_envs",),
    "core.symmetry": ("core.rules.symmetry",),
    "core.symmetry_trial": ("core.validation.symmetry_check",),
    "core.terms": ("core.rules.reward_terms",),
    "core.turn_batch": ("core.turn_machine.turn_batch",),
    "core.turn_engine": ("core.turn_machine.turn_engine",),
    "core.turn_envs": ("core.turn_machine.turn_envs",),
    "core.turn_judge": ("core.defaults.outcome_metrics",),
    "core.turns": ("core.turn_machine.turn_kernel",),
    "core.vector": ("core.envs.vector",),
    "game2048.rules": ("game2048.kernels.rules",),
    "inarow.rules": ("inarow.kernels.rules",),
    "planning.steps": ("planning.dynamics",),
    "sb3.afterstate_policy": ("sb3.policies.afterstate_policy",),
    "sb3.afterstates": ("sb3.policies.afterstates",),
    "sb3.boards": ("sb3.policies.inputs",),
    "sb3.callback": ("sb3.training.callback",),
    "sb3.cell_kinds": ("sb3.policies.cell_kinds",),
    "sb3.cell_policy": ("sb3.policies.cell_policy",),
    "sb3.cnn": ("sb3.policies.cnn",),
    "sb3.devices": ("networks.devices",),
    "sb3.evaluator": ("sb3.models.model_evaluator",),
    "sb3.exporting": ("sb3.models.exporting",),
    "sb3.heads": ("sb3.models.heads",),
    "sb3.hyperparameters": ("sb3.training.hyperparameters",),
    "sb3.late_starts": ("sb3.training.late_starts",),
    "sb3.learner": ("sb3.compatibility",),
    "sb3.line_policy": ("sb3.policies.line_policy",),
    "sb3.loading": ("sb3.models.loading",),
    "sb3.model_agent": ("sb3.models.model_agent",),
    "sb3.model_file": ("sb3.models.model_file",),
    "sb3.monitoring": ("sb3.envs.monitoring",),
    "sb3.ntuple_policy": ("sb3.policies.ntuple_policy",),
    "sb3.ntuple_table": ("sb3.policies.ntuple_table",),
    "sb3.origins": ("sb3.models.model_provenance",),
    "sb3.policy": ("sb3.policies.board_policy",),
    "sb3.resuming": ("sb3.training.resuming",),
    "sb3.run_seeds": ("sb3.training.run_seeds",),
    "sb3.seat_memory": ("sb3.models.seat_memory",),
    "sb3.selfplay": ("sb3.training.self_play_pool",),
    "sb3.stages": ("sb3.training.stages",),
    "sb3.stock_envs": ("sb3.envs.stock_envs",),
    "sb3.unpickling": ("sb3.models.unpickling",),
    "sb3.vec_env": ("sb3.envs.vec_env",),
    "agents.gomocup": ("inarow.gomocup.manager",),
    "agents.network": ("game2048.agents.network",),
    "agents.td": ("game2048.agents.td",),
    "core.window": ("display.window",),
    "game2048.ntuples": ("game2048.agents.ntuples",),
    "game2048.options": ("game2048.migration",),
    "inarow.agents.greedy": ("inarow.migration",),
    "inarow.engine": ("inarow.migration",),
    "inarow.options": ("inarow.migration",),
    "inarow.opponents": ("inarow.migration", "inarow.agents.perfect", "inarow.agents.search"),
}
_PREFIX = "grid_envs."


class _OldPaths(MetaPathFinder, Loader):
    """Imports an old path as a module that holds the names of its successors."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.startswith(_PREFIX) and fullname.removeprefix(_PREFIX) in MOVED:
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        for successor in MOVED[module.__name__.removeprefix(_PREFIX)]:
            for name, value in vars(importlib.import_module(_PREFIX + successor)).items():
                if name in ("__all__", "__doc__") or not name.startswith("__"):
                    setattr(module, name, value)


def install() -> None:
    sys.meta_path.append(_OldPaths())
