"""The internal module paths and names that the pickles of releases 0.1 to 0.3 hold.

Pickle imports a module and looks a name up in it. The import hook here makes each old name resolve,
either to today's class or to a stand-in. The table also lists the names that haven't moved yet, and
newer pickles hold only public paths and kinds, so moving a module needs no new row.
"""

import functools
import pkgutil
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from grid_envs.pickling import KINDS

_ENVS = "grid_envs.migrations.old_pickles.env_pickles"
_UNUSED = "grid_envs.migrations.old_pickles.stand_ins:Unused"
_ATTRIBUTES = "grid_envs.migrations.old_pickles.stand_ins:Attributes"
_VALUES = "grid_envs.migrations.old_pickles.stand_ins:Values"

OLD_NAMES: dict[str, dict[str, str]] = {
    # Envs and their parts.
    "core.episode": {"Report": _UNUSED},
    "core.game": {"Game": "grid_envs:Game", "Use": "grid_envs.core.rules.game:Use"},
    "core.options": {"Options": KINDS["options"]},
    "core.rendering": {"Renderer": _UNUSED, "FrameLists": _ATTRIBUTES},
    "core.state": {"State": KINDS["state"]},
    "core.sub_envs": {"GameSeeds": _ATTRIBUTES, "SubEnv": KINDS["sub-env"]},
    "core.symmetry": {"Symmetry": KINDS["symmetry"]},
    "core.terms": {"Terms": _UNUSED},
    "core.window": {"Window": _UNUSED},
    "display.grid": {"Look": "grid_envs:Look", "GridScene": KINDS["grid scene"]},
    "game2048.engine": {
        "Engine2048": KINDS["2048 engine"],
        "Engine2048.build": f"{_ENVS}:build_2048_engine",
    },
    "game2048.options": {"Options2048": KINDS["options"]},
    "inarow.engine": {"InARowEngine": f"{_ENVS}:InARowEngine"},
    "inarow.options": {"InARowOptions": KINDS["options"]},
    "multiagent": {"TurnEnv": KINDS["pettingzoo env"]},
    "registry": {"restore": f"{_ENVS}:restore", "_Maker": KINDS["env maker"]},
    # Planning, records and runs.
    "core.recording": {"TurnRecording": KINDS["recording"]},
    "evaluation.results": {"Evaluation": "grid_envs.evaluation:Evaluation"},
    "evaluation.tournaments": {"Tournament": "grid_envs.evaluation:Tournament"},
    "game2048.recording": {"Recording2048": KINDS["2048 recording"]},
    "game2048.scene": {"Scene": KINDS["2048 scene"]},
    "inarow.recording": {"InARowRecording": KINDS["in-a-row recording"]},
    "inarow.rules": {"Rules": _UNUSED},  # An `Analysis` holds its game, to name actions.
    "planning.analysis": {"Analysis": KINDS["analysis"], "Move": "builtins:dict"},
    "planning.results": {"SearchResult": "grid_envs.planning:SearchResult"},
    "planning.searching": {"SearchResult": "grid_envs.planning:SearchResult"},
    "planning.simulator": {"Simulator": KINDS["simulator"], "Simulator._of": f"{_ENVS}:simulator"},
    "planning.states": {"States": KINDS["states"]},
    "records.record": {"Record": "grid_envs.records:Record", "Recorder": KINDS["episode recorder"]},
    "records.wrapper": {"RecordEpisodes": KINDS["recording wrapper"]},
    "runs.comparing": {"Comparison": "grid_envs.runs:Comparison"},
    "runs.folder": {"RunInfo": "grid_envs.migrations.old_pickles.run_pickles:OldRunInfo"},
    # Agents.
    "agents.expectimax": {"ExpectimaxAgent": KINDS["2048 search agent"]},
    "agents.gomocup": {"GomocupAgent": KINDS["gomocup agent"]},
    "agents.greedy": {"GreedyAgent": KINDS["greedy agent"]},
    "agents.greedy2048": {"Greedy2048Agent": KINDS["2048 greedy agent"]},
    "agents.mcts": {
        "MCTS": KINDS["mcts agent"],
        "MctsAgent": KINDS["mcts agent"],
        "_Default": "grid_envs.migrations.old_pickles.agent_pickles:DefaultNumber",
    },
    "agents.module_evaluator": {"ModuleEvaluator": KINDS["module evaluator"]},
    "agents.network": {"Network": KINDS["n-tuple network"]},
    "agents.onnx_evaluator": {"OnnxEvaluator": KINDS["onnx evaluator"]},
    "agents.perfect2048": {"Perfect2048Agent": KINDS["2048 perfect agent"]},
    "agents.solver2048": {"Solution": _UNUSED, "Solver": _UNUSED},
    "core.agent": {
        "Agent": "grid_envs.agents:Agent",
        "CallableAgent": KINDS["callable agent"],
        "RandomAgent": KINDS["random agent"],
        "RulesAgent": KINDS["rules agent"],
    },
    "core.consent": {"Consent": _VALUES},
    "core.evaluator": {"Evaluator": KINDS["function evaluator"]},
    "core.origin": {"Origin": KINDS["provenance"]},
    "game2048.agents.expectimax": {"ExpectimaxAgent": KINDS["2048 search agent"]},
    "game2048.agents.greedy": {"Greedy2048Agent": KINDS["2048 greedy agent"]},
    "game2048.agents.network": {"Network": KINDS["n-tuple network"]},
    "game2048.agents.perfect": {"Perfect2048Agent": KINDS["2048 perfect agent"]},
    "game2048.agents.solver": {"Solution": _UNUSED, "Solver": _UNUSED},
    "game2048.agents.td": {"Learner": KINDS["td learner"], "Player": _VALUES},
    "game2048.ntuples": {"Features": "grid_envs.game2048.agents.ntuples:Features"},
    "inarow.agents.greedy": {"GreedyAgent": KINDS["rules agent"]},
    "inarow.agents.perfect": {"PerfectAgent": KINDS["in-a-row perfect agent"]},
    "inarow.agents.search": {"SearchAgent": KINDS["in-a-row search agent"]},
    "inarow.gomocup.manager": {"GomocupAgent": KINDS["gomocup agent"]},
    "inarow.migration": {"GreedyAgent": KINDS["rules agent"]},
    "inarow.opponents": {
        "GreedyAgent": KINDS["rules agent"],
        "PerfectAgent": KINDS["in-a-row perfect agent"],
        "SearchAgent": KINDS["in-a-row search agent"],
    },
    "planning.evaluator_agent": {"EvaluatorAgent": KINDS["evaluator agent"]},
    # SB3's envs, callbacks and agents.
    "sb3.evaluator": {
        "ModelEvaluator": "grid_envs.migrations.old_pickles.model_pickles:sb3_evaluator"
    },
    "sb3.learner": {"_step_in_floats": _UNUSED},
    "sb3.loading": {"Trained": _VALUES},
    "sb3.model_agent": {"ModelAgent": KINDS["evaluator agent"]},
    "sb3.monitoring": {"BatchMonitor": KINDS["sb3 monitor"]},
    "sb3.seat_memory": {"SeatMemory": _UNUSED},
    "sb3.selfplay": {"OpponentPool": KINDS["opponent pool"], "SelfPlay": "grid_envs.sb3:SelfPlay"},
    "sb3.vec_env": {"GridVecEnv": KINDS["sb3 env"]},
    # The policies, which a model.zip names too, and their parts.
    "sb3.afterstate_policy": {
        "AfterstatePolicy": "grid_envs.sb3:AfterstatePolicy",
        "_Scorer": "grid_envs.migrations.old_pickles.sb3_pickles:Scorer",
    },
    "sb3.cell_policy": {"PerCellPolicy": "grid_envs.sb3:PerCellPolicy"},
    "sb3.cnn": {"BoardCNN": "grid_envs.sb3:BoardCNN"},
    "sb3.line_policy": {
        "LinePolicy": "grid_envs.sb3:LinePolicy",
        "_Patterns": KINDS["pattern reader"],
        "_Round": KINDS["message round"],
        "_Table": "grid_envs.networks.lines:PatternTable",
    },
    "sb3.ntuple_policy": {
        "NTuplePolicy": "grid_envs.sb3:NTuplePolicy",
        "_Optimizer": "grid_envs.migrations.old_pickles.sb3_pickles:NTupleOptimizer",
    },
    "sb3.ntuple_table": {"NTupleTable": KINDS["n-tuple table"], "_Reading": _VALUES},
}
"""By old module, each old name and the entry point of what now serves as that name."""

_PACKAGE = "grid_envs."


def current_path(module: str, name: str) -> tuple[str, str]:
    """Return the module and the name that an old path stands for. This imports nothing."""
    entry_point = _old_names(module).get(name)
    if entry_point is None:
        return module, name
    module, _, name = entry_point.partition(":")
    return module, name


def install() -> None:
    """Make the old names resolve, in the modules that are imported already and in later ones."""
    sys.meta_path.insert(0, _Finder())
    for name in OLD_NAMES:
        if _PACKAGE + name in sys.modules:
            _add_old_names(sys.modules[_PACKAGE + name])


class _Finder(MetaPathFinder):
    """Finds each module of `OLD_NAMES`, whether or not it still has a file."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _old_names(fullname):
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        specs = (finder.find_spec(fullname, path, target) for finder in others)
        spec = next(filter(None, specs), ModuleSpec(fullname, None))
        spec.loader = _Loader(spec.loader)
        return spec


class _Loader(Loader):
    """Runs a module's own code, if it has any, and then adds the old names."""

    def __init__(self, own_loader: Loader | None) -> None:
        self._own_loader = own_loader

    def exec_module(self, module: ModuleType) -> None:
        if self._own_loader is not None and module.__spec__ is not None:
            # Tracebacks and `inspect` ask a module's loader for its source.
            module.__spec__.loader = self._own_loader
            module.__loader__ = self._own_loader
            self._own_loader.exec_module(module)
        _add_old_names(module)


def _old_names(module: str) -> dict[str, str]:
    if not module.startswith(_PACKAGE):
        return {}
    return OLD_NAMES.get(module.removeprefix(_PACKAGE), {})


def _add_old_names(module: ModuleType) -> None:
    """A module's own names come first. Nothing is imported until a pickle asks for it."""
    names = _old_names(module.__name__)

    def look_up(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(names[name])

    vars(module)["__getattr__"] = look_up
    for name, entry_point in names.items():
        if "." in name:  # Pickles call this static method, which its class has since lost.
            owner, _, method = name.partition(".")
            setattr(getattr(module, owner), method, functools.partial(_call, entry_point))


def _call(entry_point: str, *arguments: object) -> object:
    return pkgutil.resolve_name(entry_point)(*arguments)
