"""Pickles hold only public, stable names, and users' own classes and attributes survive them."""

import copy
import io
import pickle
import sys

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import grid_envs
from grid_envs import agents, multiagent, pickling, records, runs, sb3
from grid_envs.evaluation import evaluate, tournament
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.inarow.env import InARowEnv
from grid_envs.planning import Simulator, analyse, search
from grid_envs.sampling import LegalSampler
from tests.driving import ROOT, assert_same, python, started
from tests.release.learners import LINES, QUICK, OneLayer
from tests.release.seeded import by_the_view
from tests.release.subclasses import Counting, Cycling, Scaling
from tests.release.tracing import trace

TTT = "TicTacToe-v0"
TILES = "Grid2048-v0"
SLIDES = {"size": (2, 3), "observation": "afterstates"}

# The functions that pickles call by name. Any other name must be in its package's `__all__`.
STABLE_FUNCTIONS = {
    ("grid_envs.pickling", "restore"),
    ("grid_envs.registry", "family_of"),
    ("grid_envs.entry_points", "restore"),
}


def played(env):
    env.reset()
    trace(env, 2)
    return env


def agent(source, env_id=TTT, **options):
    """An agent that has moved, and so has filled its caches."""
    env = started(env_id, **options)
    made = agents.make(source, env, seed=0)
    made.act(env)
    return made


def model(policy, env_id, options, **settings):
    env = sb3.make_vec_env(env_id, 4, **options)
    return MaskablePPO(policy, env, policy_kwargs=settings, **QUICK)


def self_play_env():
    learner = model("MlpPolicy", TTT, {}, net_arch=[4])
    learner.learn(32, sb3.SelfPlay())
    return learner.env


def searcher_with_weights():
    Network((2, 3), [[0, 1, 2]]).save("weights.npz")
    return agent("weights.npz", TILES, size=(2, 3))


OBJECTS = {
    "envs": lambda: [played(gym.make(env_id)) for env_id in (*grid_envs.ENV_IDS, "Nim-v0")],
    "vector envs": lambda: [
        played(gym.make_vec(env_id, 2, render_mode="ansi_list"))
        for env_id in (TILES, TTT, "ConnectFour-v0", "Othello-v0", "Nim-v0")
    ],
    "sub-env": lambda: played(gym.make_vec(TTT, 2)).envs[1],
    "state": lambda: played(gym.make(TTT, opponent="mcts:simulations=4,reuse=True")).get_state(),
    "symmetries": lambda: started(TTT).symmetries,
    "pettingzoo": lambda: played(multiagent.env(TTT)),
    "sb3": self_play_env,
    "self-play": sb3.SelfPlay,
    "recorded": lambda: [
        played(records.RecordEpisodes(gym.make(env_id), "games"))
        for env_id in (TILES, TTT, "ConnectFour-v0")
    ],
    "record": lambda: records.Record(TTT, {}, [4]),
    "sampler": LegalSampler,
    "simulator": lambda: (Simulator(TTT), Simulator(TTT).initial(2)),
    "agents": lambda: [
        *map(agent, ("random", "greedy", "perfect", "search:nodes=9", "mcts:simulations=4")),
        *(agent(name, TILES, size=(2, 3)) for name in ("greedy", "perfect", "search:depth=1")),
        agent("greedy", "Nim-v0"),
        agent(by_the_view),
        searcher_with_weights(),
    ],
    "networks": lambda: [
        agent(OneLayer(27, 10)),
        agent(ROOT / "tests/stored/release-3/alphazero-four", "ConnectFour-v0"),
        agent(model(sb3.LinePolicy, TTT, {}, **LINES)),
        agent(model(sb3.AfterstatePolicy, TILES, SLIDES, widths=[4]), TILES, **SLIDES),
        agent(model(sb3.NTuplePolicy, TILES, SLIDES, tuples=[[0, 1]]), TILES, **SLIDES),
    ],
    "results": lambda: [
        evaluate(TTT, "random", 2, optimum=False),
        tournament(TTT, ["random", by_the_view], 2),
        runs.compare([ROOT / "tests/stored/release-3/alphazero-four"]),
        search(Simulator(TTT), Simulator(TTT).initial(1), None, 2),
        analyse(started(TTT), "mcts:simulations=4"),
        analyse(started(TILES), "random"),
    ],
    "td learner": lambda: Learner(Network((2, 3), [[0, 1]]), TILES, size=(2, 3)),
    "policy classes": lambda: [sb3.PerCellPolicy, sb3.BoardCNN],
}


class Inspector(pickle.Pickler):
    """Notes the names of the attributes and fields in the state of each `Stored` object."""

    def __init__(self, file):
        super().__init__(file)
        self.stored_names = set()

    def reducer_override(self, thing):
        if isinstance(thing, pickling.Stored):
            state = thing.__getstate__()
            names = [*state, *state[pickling.FIELDS_KEY]["fields"]]
            self.stored_names |= {(type(thing), name) for name in names}
        return NotImplemented


def names_in(data):
    """The module and name of each of the package's globals that a pickle looks up."""
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            if module.partition(".")[0] == "grid_envs":
                names.add((module, name))
            return super().find_class(module, name)

    Noting(io.BytesIO(data)).load()
    return names


def assert_public(names):
    for module, name in names - STABLE_FUNCTIONS:
        assert name in getattr(sys.modules[module], "__all__", ()), f"{module}:{name}"


def is_a_librarys(cls, name):
    """Gymnasium's wrappers have private attributes of their own."""
    wrappers = ("_action_space", "_observation_space", "_metadata", "_cached_spec", "_saved_kwargs")
    return issubclass(cls, gym.Wrapper) and name in wrappers


@pytest.mark.parametrize("name", OBJECTS)
def test_a_pickle_names_no_private_module_or_attribute(name):
    file = io.BytesIO()
    inspector = Inspector(file)
    inspector.dump(OBJECTS[name]())
    names = names_in(file.getvalue())
    assert names
    assert_public(names)
    private = {(cls, key) for cls, key in inspector.stored_names if key.startswith("_")}
    assert not [entry for entry in private if not is_a_librarys(*entry)]


@pytest.mark.parametrize("kind", pickling.KINDS)
def test_each_kind_is_where_the_table_says(kind):
    cls = pickling.class_of(kind)
    assert issubclass(cls, pickling.PickledByKind)
    assert pickling.kind_of(cls) == kind


def test_a_notebooks_classes_name_their_bases_by_public_paths():
    class FirstLegal(agents.Agent):
        def choose(self, engine, games, seeds):
            return engine.masks(games).argmax(1)

    class Variant(grid_envs.Game):
        def start(self):
            return np.zeros(3, np.int8)

    names = names_in(cloudpickle.dumps((FirstLegal(), Variant)))
    assert names == {("grid_envs.agents", "Agent"), ("grid_envs", "Game")}


def test_a_users_game_opens_in_a_process_that_has_not_imported_it(tmp_path):
    (tmp_path / "env.pickle").write_bytes(pickle.dumps(played(gym.make("Nim-v0"))))
    program = (
        "import pickle, gymnasium; env = pickle.load(open('env.pickle', 'rb'));"
        "print(gymnasium.make(env.spec).action_space == env.action_space)"
    )
    assert python("-c", f"import sys; sys.path.append({str(ROOT)!r}); {program}").stdout == "True\n"


class Slotted(Cycling):
    __slots__ = ("slot",)


class WithHandle(Cycling):
    """Treats its state as a dict of attributes, as Python's documentation shows."""

    def __getstate__(self):
        state = super().__getstate__()
        del state["handle"]
        return state

    def __setstate__(self, state):
        self.__dict__.update(state)
        self.handle = "opened again"


def through_pickle(thing, protocol=pickle.DEFAULT_PROTOCOL):
    return pickle.loads(pickle.dumps(thing, protocol))


every_copy = pytest.mark.parametrize(
    "copied", [copy.deepcopy, through_pickle, lambda thing: through_pickle(thing, protocol=0)]
)


@every_copy
def test_users_subclasses_are_copied_whole(copied):
    env = played(Scaling(Counting(size=3, k=3, opponent=Cycling(2)), 0.5))
    twin = copied(env)
    assert type(twin.unwrapped) is Counting
    assert trace(twin) == trace(env)


@every_copy
def test_attributes_that_others_set_are_kept(copied):
    for thing in (started(TTT), gym.make_vec(TTT, 2), sb3.make_vec_env(TTT, 2), agent("random")):
        thing._private = 1
        thing.format = 2
        thing.itself = thing
        twin = copied(thing)
        assert (twin._private, twin.format) == (1, 2)
        assert twin.itself is twin


@every_copy
def test_a_subclass_may_have_slots_or_its_own_state_methods(copied):
    slotted = Slotted(1)
    slotted.slot = 5
    assert copied(slotted).slot == 5
    original = WithHandle(1)
    original.handle = sys.stdout
    twin = copied(original)
    assert twin.handle == "opened again"
    assert_same(twin.sample_seeds(3), original.sample_seeds(3))


def test_a_pickle_of_a_later_release_asks_for_an_upgrade(monkeypatch):
    env = started(TTT)
    with monkeypatch.context() as later:
        later.setattr(pickling, "FORMAT", pickling.FORMAT + 1)
        data = pickle.dumps(env)
    with pytest.raises(ValueError, match=r"format 2.*upgrade grid_envs"):
        pickle.loads(data)
    with pytest.raises(ValueError, match=r"no 'go env'.*upgrade grid_envs"):
        pickling.restore("go env")


def test_a_moved_class_and_a_renamed_attribute_need_no_migration(monkeypatch):
    env = started(TTT)
    data = pickle.dumps(env)
    monkeypatch.setitem(pickling.KINDS, "in-a-row env", f"{__name__}:Moved")
    monkeypatch.setitem(sys.modules, __name__, type(sys)(__name__))

    class Moved(InARowEnv):
        STORED = {"started": "_has_begun"}  # noqa: RUF012

    sys.modules[__name__].Moved = Moved
    moved = pickle.loads(data)
    assert type(moved) is Moved
    assert moved._has_begun
