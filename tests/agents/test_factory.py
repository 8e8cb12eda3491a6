import copy
import itertools
import shutil

import pytest
from gymnasium.error import ResetNeeded

from grid_envs import ENV_IDS, agents
from grid_envs.agents.factory import is_unfinished
from grid_envs.evaluation import evaluate
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.runs.storage.folder import read_run, write_run
from tests.driving import IDS_2048, ROOT, quick_or_slow, started

# Each implementation once. Every other ID compiles the same agents for its own rules.
ONE_OF_EACH = [
    ("Grid2048-v0", "random"),
    ("Grid2048-v0", "greedy"),
    ("Grid2048-v0", "search"),
    ("Gomoku-v0", "greedy"),
    ("Gomoku-v0", "search"),
    ("MultiTicTacToe-v0", "search"),
    ("ConnectFour-v0", "greedy"),
    ("ConnectFour-v0", "search"),
]
EVERY_PAIR = list(itertools.product(ENV_IDS, ["random", "greedy", "search"]))


@pytest.mark.parametrize(("env_id", "name"), quick_or_slow(ONE_OF_EACH, EVERY_PAIR))
def test_agents_play_legally_and_never_read_the_envs_rng_state(env_id, name):
    if name == "search" and not env_id.startswith(("ConnectFour", "Othello")):
        name += ":depth=2" if env_id in IDS_2048 else ":nodes=300"
    elif name == "search":
        name = "mcts:simulations=20"
    env = started(env_id, illegal="raise")
    agent, twin = (agents.make(name, env, seed=1) for _ in range(2))
    for _ in range(30):
        other = copy.deepcopy(env)
        state = env.get_state()
        other.engine.rng_states[0] = 12345
        action = agent.act(env)
        assert action == twin.act(other) and env.get_state() == state
        if env.step(action)[2]:
            with pytest.raises(ResetNeeded):
                agent.act(env)
            env.reset()


@pytest.mark.parametrize("seed", [0, 1])
def test_a_seed_fixes_an_agents_choices(seed):
    env = started("Gomoku-v0")

    def choices(seed):
        agent = agents.make("random", env, seed)
        return [agent.act(env) for _ in range(10)]

    assert choices(seed) == choices(seed) != choices(seed + 1)


def test_a_time_budget_gives_a_legal_move_even_at_zero():
    for env_id in ("Grid2048-v0", "Gomoku-v0", "MultiTicTacToe-v0"):
        env = started(env_id)
        for seconds in (0, 0.01):
            assert env.action_masks()[agents.make("search", env, seconds=seconds).act(env)]


@pytest.mark.parametrize(
    ("env_id", "name", "words"),
    [
        ("Grid2048-v0", "clever", "unknown agent"),
        ("Grid2048-v0", "search:nodes=5", "no setting 'nodes'"),
        ("Grid2048-v0", "search:depth=0", "depth must be"),
        ("Grid2048-v0", "perfect", "at most 9 cells"),
        ("Gomoku-v0", "perfect", "at most 16 cells"),
        ("Gomoku-v0", ".", "not a run folder"),
    ],
)
def test_a_bad_agent_is_explained(env_id, name, words):
    with pytest.raises((TypeError, ValueError, OSError), match=words):
        agents.make(name, started(env_id))


@pytest.mark.parametrize("name", ["greedy", "search", "perfect"])
def test_an_agent_of_the_other_family_is_refused(name):
    envs = started("Grid2048-v0", size=2), started("TicTacToe-v0")
    for own, other in (envs, envs[::-1]):
        with pytest.raises(ValueError, match="another family"):
            agents.make(name, own).act(other)


def test_a_name_that_is_also_a_run_folder_is_ambiguous():
    run = read_run(shutil.copytree(ROOT / "tests/stored/format-1/td", "greedy"))
    env = started(run.env_id, **run.env_options)
    with pytest.raises(ValueError, match="both a built-in agent and a run folder"):
        agents.make("greedy", env)
    assert isinstance(agents.make("./greedy", env), EvaluatorAgent)
    assert type(agents.make("greedy:", env)).__name__.startswith("Greedy")


@pytest.mark.parametrize("name", ["td", "td/weights.npz", "search:weights=td", "mcts:model=td"])
def test_a_run_says_whether_it_is_finished_and_what_its_weights_learnt(name, tmp_path):
    run = read_run(shutil.copytree(ROOT / "tests/stored/format-1/td", "td"))
    env = started(run.env_id, **run.env_options)
    assert not is_unfinished(agents.make(name, env))
    run.left = {"steps": 5, "share": 0.5}
    run.env_options["merge"] = "cascade"
    write_run(tmp_path / "td", run)
    with pytest.raises(ValueError, match="learnt with merge='cascade'"):
        agents.make(name, env)
    assert is_unfinished(agents.make(name, env, may_differ=["merge"]))


@pytest.mark.parametrize("changes", [{}, {"target": 16}, {"undo": True}])
def test_weights_play_by_their_evaluator_as_a_search_of_depth_one_does(changes):
    folder = ROOT / "tests/stored/format-1/td"
    run = read_run(folder)
    options = run.env_options | changes
    env = started(run.env_id, **options)
    players = [agents.make(folder, env), agents.make(folder, env, depth=1)]
    assert [isinstance(player, EvaluatorAgent) for player in players] == [True, False]
    alone, searching = (
        evaluate(run.env_id, player, 20, options=options, max_steps=300, optimum=False).games
        for player in players
    )
    assert alone == searching
