import copy
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from grid_envs import IllegalMoveError, OpponentError
from tests.driving import IDS_2048, assert_same, every_id, legal_actions

GAMES = 5


def compare_with_sync(env_id, mode, steps=150, **options):
    native = gym.make_vec(env_id, GAMES, autoreset_mode=mode, threads=2, **options)
    sync = gym.make_vec(env_id, GAMES, "sync", {"autoreset_mode": mode}, **options)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert native.observation_space == sync.observation_space
    result, rng, ended = native.reset(seed=3), np.random.default_rng(0), 0
    assert_same(result, sync.reset(seed=3))
    for _ in range(steps):
        actions = legal_actions(native.action_masks(), rng)
        actions[0] = rng.integers(native.single_action_space.n)
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        over = result[2] | result[3]
        ended += over.sum()
        if mode is AutoresetMode.DISABLED and over.any():
            assert_same(*(e.reset(options={"reset_mask": over}) for e in (native, sync)))
    assert ended


@every_id
@pytest.mark.parametrize("mode", AutoresetMode)
def test_native_equals_sync(env_id, mode):
    compare_with_sync(env_id, mode, steps=300 if env_id in IDS_2048 else 80)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Grid2048-v0", {"size": (2, 3), "undo": True, "max_stall": 3, "shaping": {"empty": 1}}),
        ("Grid2048-v0", {"mask_in_observation": True, "illegal": "end", "reward": "log_score"}),
        ("Grid2048-v0", {"max_episode_steps": 7, "observation": "afterstates", "undo": True}),
        ("TicTacToe-v0", {"opponent": "perfect", "opening": 4, "illegal": "ignore"}),
        ("TicTacToe-v0", {"opponent": None, "shaping": {"threats": 1}, "observation": "board"}),
        ("MultiTicTacToe-v0", {"opponent": ["greedy", lambda _, masks: masks.argmax(1)]}),
    ],
)
def test_native_equals_sync_under_options(env_id, options, mode):
    compare_with_sync(env_id, mode, **options)


@every_id
def test_threads_change_no_result(env_id):
    one, three = (gym.make_vec(env_id, 601, threads=threads) for threads in (1, 3))
    assert_same(one.reset(seed=1), three.reset(seed=1))
    rng = np.random.default_rng(0)
    for _ in range(30):
        actions = legal_actions(one.action_masks(), rng)
        assert_same(one.step(actions), three.step(actions))


def test_helper_threads_miss_no_piece_whether_awake_or_asleep():
    one, two = (gym.make_vec("Grid2048-v0", 2000, threads=n, max_stall=9) for n in (1, 2))
    actions = np.random.default_rng(0).integers(4, size=(3000, 2000))
    for envs in (one, two):
        envs.reset(seed=0)
        for step, row in enumerate(actions):
            envs.step(row)
            if step % 500 == 0:
                envs.close()
    assert_same(one.step(actions[0]), two.step(actions[0]))


@every_id
def test_later_steps_overwrite_nothing(env_id):
    envs, rng = gym.make_vec(env_id, 3), np.random.default_rng(0)
    envs.reset(seed=0)
    pairs = []
    for _ in range(10):
        result = envs.step(legal_actions(envs.action_masks(), rng))
        pairs.append((result, copy.deepcopy(result)))
    for result, kept in pairs:
        assert_same(result, kept)


@every_id
def test_one_bad_action_changes_no_board(env_id):
    envs = gym.make_vec(env_id, 3)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0, 0])
    envs.reset(seed=0)
    state = envs.get_state()
    huge = np.array([0, 0, 2**63], np.uint64)
    for bad in (
        [0, 0, -1],
        [0, 0, 999],
        [0, 1.5, 0],
        [0, None, 0],
        [0, 0],
        [[0]] * 3,
        [0, [0], 0],
        0,
        huge,
    ):
        with pytest.raises(ValueError, match="actions must be integers"):
            envs.step(bad)
    assert envs.get_state() == state


def test_raise_mode_names_the_game_and_changes_no_board():
    envs = gym.make_vec("TicTacToe-v0", 3, illegal="raise", opponent=None)
    envs.reset(options={"moves": [4]})
    state = envs.get_state()
    with pytest.raises(IllegalMoveError, match="in game 2: B2 is occupied"):
        envs.step([0, 1, 4])
    assert envs.get_state() == state


def test_disabled_autoreset_refuses_a_finished_game():
    envs = gym.make_vec("TicTacToe-v0", 2, autoreset_mode="Disabled", opponent=None)
    envs.reset(options={"moves": [4]})
    envs.step([0, 4])
    with pytest.raises(ResetNeeded, match="game 1 is over"):
        envs.step([1, 1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_child_forked_after_threaded_steps_can_step():
    envs, actions = gym.make_vec("Grid2048-v0", 64, threads=2), np.zeros(64, int)
    envs.reset(seed=0)
    envs.step(actions)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(envs.step(actions + 1)), daemon=True)
    child.start()
    assert_same(results.get(timeout=60), envs.step(actions + 1))


def test_a_state_holds_the_steps_toward_the_limit():
    envs, actions = gym.make_vec("Grid2048-v0", 2, max_episode_steps=3), np.zeros(2, int)
    envs.reset(seed=0)
    envs.step(actions)
    state = envs.get_state()
    ahead = [envs.step(actions) for _ in range(4)]
    envs.step(actions)
    envs.set_state(state)
    assert_same([envs.step(actions) for _ in range(4)], ahead)


def test_an_opponent_that_fails_in_the_next_game_undoes_the_whole_step():
    replies = iter([[0], [0], [99]])
    options = {"opponent": lambda *_: next(replies), "seat": 1, "max_episode_steps": 9}
    envs = gym.make_vec("TicTacToe-v0", 1, autoreset_mode="SameStep", **options)
    envs.reset(seed=0)
    envs.step([0])  # A forfeit, so a new game begins.
    state = envs.get_state()
    with pytest.raises(OpponentError):
        envs.step([0])
    assert envs.get_state() == state
