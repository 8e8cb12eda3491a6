"""How the package's objects are pickled: under stable names, with a format version.

A pickle names an object by its kind, and holds its fields under public names. So a module can
move, and a private attribute can be renamed, without any change to what is stored. Pickles call
`grid_envs.pickling.restore`, which therefore keeps its name and its parameter.
"""

import pkgutil
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, SupportsIndex

FORMAT = 1
"""The version of every kind's fields. Releases up to 0.3 stored bare attributes, and no version."""

FIELDS_KEY = "grid_envs"
"""The key of the format and the fields in a pickled state. Other keys are plain attributes."""

KINDS = {
    # Envs.
    "state": "grid_envs.core.batch.state:State",
    "options": "grid_envs.core.rules.options:Options",
    "symmetry": "grid_envs.core.rules.symmetry:Symmetry",
    "env maker": "grid_envs.registry:EnvMaker",
    "turn engine": "grid_envs.core.turn_machine.turn_engine:TurnEngine",
    "2048 engine": "grid_envs.game2048.engine:Engine2048",
    "env": "grid_envs.core.turn_machine.turn_envs:TurnEnv",
    "vector env": "grid_envs.core.turn_machine.turn_envs:TurnVectorEnv",
    "2048 env": "grid_envs.game2048.env:Grid2048Env",
    "2048 vector env": "grid_envs.game2048.env:Grid2048VectorEnv",
    "in-a-row env": "grid_envs.inarow.env:InARowEnv",
    "in-a-row vector env": "grid_envs.inarow.env:InARowVectorEnv",
    "connect four env": "grid_envs.games.envs:ConnectFourEnv",
    "connect four vector env": "grid_envs.games.envs:ConnectFourVectorEnv",
    "othello env": "grid_envs.games.envs:OthelloEnv",
    "othello vector env": "grid_envs.games.envs:OthelloVectorEnv",
    "sub-env": "grid_envs.core.envs.sub_envs:SubEnv",
    "pettingzoo env": "grid_envs.multiagent:GridAECEnv",
    "legal sampler": "grid_envs.sampling:LegalSampler",
    # Agents that play by the rules alone.
    "random agent": "grid_envs.core.players.agent:RandomAgent",
    "rules agent": "grid_envs.core.players.agent:RulesAgent",
    "callable agent": "grid_envs.core.players.agent:CallableAgent",
    # Search and planning.
    "greedy agent": "grid_envs.agents.greedy:GreedyAgent",
    "mcts agent": "grid_envs.agents:MCTS",
    "2048 greedy agent": "grid_envs.game2048.agents.greedy:Greedy2048Agent",
    "2048 search agent": "grid_envs.game2048.agents.expectimax:ExpectimaxAgent",
    "2048 perfect agent": "grid_envs.game2048.agents.perfect:Perfect2048Agent",
    "in-a-row search agent": "grid_envs.inarow.agents.search:SearchAgent",
    "in-a-row perfect agent": "grid_envs.inarow.agents.perfect:PerfectAgent",
    "n-tuple network": "grid_envs.game2048.agents.network:Network",
    "weights evaluator": "grid_envs.game2048.agents.weights_evaluator:WeightsEvaluator",
    "simulator": "grid_envs.planning:Simulator",
    "states": "grid_envs.planning:States",
    "td learner": "grid_envs.game2048.agents.td:Learner",
    "analysis": "grid_envs.planning:Analysis",
    "grid scene": "grid_envs.display.grid:GridScene",
    "2048 scene": "grid_envs.game2048.drawing.scene:Scene",
    # Models and evaluators.
    "evaluator agent": "grid_envs.planning.evaluator_agent:EvaluatorAgent",
    "pretrained agent": "grid_envs.agents.pretrained:PretrainedAgent",
    "function evaluator": "grid_envs.core.players.evaluator:Evaluator",
    "module evaluator": "grid_envs.agents.module_evaluator:ModuleEvaluator",
    "onnx evaluator": "grid_envs.agents.onnx_evaluator:OnnxEvaluator",
    "pretrained evaluator": "grid_envs.agents.pretrained:PretrainedEvaluator",
    "sb3 evaluator": "grid_envs.sb3.models.model_evaluator:ModelEvaluator",
    "seat memory": "grid_envs.core.players.seat_memory:SeatMemory",
    "provenance": "grid_envs.core.provenance.training_setup:Provenance",
    # Records and outside engines.
    "recording wrapper": "grid_envs.records:RecordEpisodes",
    "episode recorder": "grid_envs.records.episode_recorder:EpisodeRecorder",
    "recording": "grid_envs.core.family_components.recording:TurnRecording",
    "2048 recording": "grid_envs.game2048.recording:Recording2048",
    "in-a-row recording": "grid_envs.inarow.recording:InARowRecording",
    "gomocup agent": "grid_envs.inarow.gomocup.manager:GomocupAgent",
    # SB3's envs, callbacks and policies.
    "sb3 env": "grid_envs.sb3.envs.vec_env:GridVecEnv",
    "sb3 monitor": "grid_envs.sb3.envs.monitoring:BatchMonitor",
    "self-play callback": "grid_envs.sb3:SelfPlay",
    "afterstate network": "grid_envs.sb3.policies.afterstate_policy:_ValueNetwork",
    "muon": "grid_envs.networks.muon:Muon",
    "n-tuple table": "grid_envs.sb3.policies.ntuple_table:NTupleTable",
    "n-tuple optimizer": "grid_envs.sb3.policies.ntuple_policy:_Optimizer",
    "opponent pool": "grid_envs.sb3.training.self_play_pool:OpponentPool",
    # Networks.
    "board network": "grid_envs.alphazero.networks:BoardNetwork",
    "cell network": "grid_envs.alphazero.networks:CellNetwork",
    "cell embedding": "grid_envs.networks.cell_lines:CellEmbedding",
    "line network": "grid_envs.alphazero.networks:LineNetwork",
    "line layers": "grid_envs.networks.lines:LineLayers",
    "pattern reader": "grid_envs.networks.lines:PatternReader",
    "message round": "grid_envs.networks.lines:MessageRound",
}
"""Where each kind's class is now. A kind keeps its name for ever, and its class may move."""

_KINDS_BY_PATH = {path: kind for kind, path in KINDS.items()}
_UPGRADE = "grid_envs.migrations.old_pickles.dispatch:upgrade"


class PickledByKind:
    """A base class for objects that a pickle names by their kind, and not by their module.

    It is enough by itself where a library decides what the state is, as PyTorch does for modules.
    """

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        kind = kind_of(type(self))
        if kind is None:
            # A user's subclass is stored under its own name. Protocols below 2 would add a base.
            return super().__reduce_ex__(max(int(protocol), 2))
        return restore, (kind,), self.__getstate__()


class Stored(PickledByKind):
    """A base class for objects that are pickled and copied as a kind and named fields.

    A subclass lists each attribute that it sets, in `STORED` or in `NOT_STORED`. The lists of its
    bases count too. An attribute that no class lists, such as one of a user's subclass, is pickled
    as it is.
    """

    STORED: ClassVar[Mapping[str, str]] = {}
    """The name of each field in a pickle, and the attribute that holds the field."""

    NOT_STORED: ClassVar[tuple[str, ...]] = ()
    """The attributes that `from_stored` builds again, or that a copy does without."""

    def to_stored(self) -> dict[str, object]:
        """Return the fields. Override this to add fields that are not plain attributes."""
        attributes = vars(self)
        stored = _stored_attributes(type(self))
        return {field: attributes[name] for field, name in stored.items() if name in attributes}

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        """Fill a blank object from its fields. Override this to build what is not stored."""
        for field, name in _stored_attributes(type(self)).items():
            if field in fields:
                object.__setattr__(self, name, fields[field])

    def __getstate__(self) -> dict[str, Any]:
        left_out = self.attributes_not_pickled()
        attributes = _attributes_in(object.__getstate__(self))
        others = {name: value for name, value in attributes.items() if name not in left_out}
        return others | {FIELDS_KEY: {"format": FORMAT, "fields": self.to_stored()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if FIELDS_KEY not in state:
            state = pkgutil.resolve_name(_UPGRADE)(self, _attributes_in(state))
        others = dict(state)
        stored = others.pop(FIELDS_KEY)
        if stored["format"] > FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {stored['format']}, and this "
                f"release reads up to format {FORMAT}: upgrade grid_envs"
            )
        for name, value in others.items():
            object.__setattr__(self, name, value)
        self.from_stored(stored["fields"])

    def attributes_not_pickled(self) -> set[str]:
        """Return the attributes that a pickle leaves out, because the fields stand for them."""
        names = set(_stored_attributes(type(self)).values())
        for base in type(self).__mro__:
            names.update(vars(base).get("NOT_STORED", ()))
        return names


def restore(kind: str) -> object:
    """Return a blank object of a kind, which the pickle then fills."""
    return object.__new__(class_of(kind))


def class_of(kind: str) -> type:
    """Import the class of a kind."""
    if kind not in KINDS:
        raise ValueError(f"this release has no {kind!r}, which a pickle holds: upgrade grid_envs")
    cls: type = pkgutil.resolve_name(KINDS[kind])
    return cls


def kind_of(cls: type) -> str | None:
    """Return the kind of one of the package's classes, or None for any other class."""
    return _KINDS_BY_PATH.get(f"{cls.__module__}:{cls.__qualname__}")


def publish(package: str) -> None:
    """Have pickles name the classes in a package's `__all__` by that package, as users do.

    A pickle names a class itself when the class is a value, such as the policy in a `model.zip`,
    or the base of a class from a script or notebook.
    """
    members = vars(sys.modules[package])
    for name in members["__all__"]:
        if isinstance(members.get(name), type):
            members[name].__module__ = package


def _attributes_in(state: object) -> dict[str, Any]:
    """Return the attributes in Python's default state, which is a pair if there are slots."""
    attributes: dict[str, Any] = {}
    for part in state if isinstance(state, tuple) else (state,):
        attributes |= part or {}
    return attributes


def _stored_attributes(cls: type) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        attributes |= vars(base).get("STORED", {})
    return attributes
