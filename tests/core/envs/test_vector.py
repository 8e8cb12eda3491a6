import copy
import itertools
import multiprocessing
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from grid_envs import IllegalMoveError, OpponentError
from grid_envs.core.envs.factory import make_options
from tests.driving import assert_same, every_id_and_nim, legal_actions, quick_or_slow

GAMES = 5


@pytest.fixture(autouse=True)
def _threads_for_small_batches(monkeypatch):
    """An engine would step each of these batches on one thread, whatever `threads` says."""
    monkeypatch.setattr("grid_envs.core.batch.engine._GAMES_PER_THREAD", 2)


# By default, only the test under options resets games by hand.
WITH_AUTORESET_OR_SLOW = [
    AutoresetMode.NEXT_STEP,
    AutoresetMode.SAME_STEP,
    pytest.param(AutoresetMode.DISABLED, marks=pytest.mark.slow),
]


def compare_with_sync(env_id, mode, steps=150, games=GAMES, threads=1, copy=True, **options):
    native = gym.make_vec(env_id, games, autoreset_mode=mode, threads=threads, copy=copy, **options)
    sync = gym.make_vec(env_id, games, "sync", {"autoreset_mode": mode}, **options)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert native.observation_space == sync.observation_space
    result = native.reset(seed=3)
    rng = np.random.default_rng(0)
    ended = 0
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


@every_id_and_nim
@pytest.mark.parametrize("mode", WITH_AUTORESET_OR_SLOW)
def test_native_equals_sync(env_id, mode):
    compare_with_sync(env_id, mode, steps=300 if make_options(env_id).players == 1 else 80)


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
    compare_with_sync(env_id, mode, threads=1 + (mode is AutoresetMode.SAME_STEP), **options)


LARGER_BATCHES = {
    "few end at once": ("Grid2048-v0", 24, {"max_episode_steps": 20, "illegal": "end"}),
    "large reports": ("Gomoku-v0", 300, {"max_episode_steps": 4, "mask_in_observation": True}),
}


@pytest.mark.parametrize(
    ("batch", "mode", "copy"),
    quick_or_slow(
        [
            ("few end at once", AutoresetMode.NEXT_STEP, True),
            ("few end at once", AutoresetMode.SAME_STEP, False),
            ("large reports", AutoresetMode.SAME_STEP, False),
        ],
        itertools.product(LARGER_BATCHES, AutoresetMode, [True, False]),
    ),
)
def test_native_equals_sync_in_larger_batches(batch, copy, mode):
    env_id, games, options = LARGER_BATCHES[batch]
    compare_with_sync(env_id, mode, 2400 // games, games, copy=copy, **options)


@pytest.mark.parametrize("threads", [1, 2])
def test_without_copy_a_step_overwrites_the_observations_but_not_the_rewards(threads):
    envs = gym.make_vec("Grid2048-v0", 4, copy=False, threads=threads)
    actions = np.arange(4)
    envs.reset(seed=0)
    observations, *rest, _ = envs.step(actions)
    kept = copy.deepcopy(rest)
    assert np.shares_memory(observations, envs.step(actions[::-1])[0])
    assert_same(rest, kept)


@every_id_and_nim
def test_threads_change_no_result(env_id):
    one, three = (gym.make_vec(env_id, 601, threads=threads) for threads in (1, 3))
    assert_same(one.reset(seed=1), three.reset(seed=1))
    rng = np.random.default_rng(0)
    for _ in range(30):
        actions = legal_actions(one.action_masks(), rng)
        assert_same(one.step(actions), three.step(actions))


def test_helper_threads_miss_no_piece_whether_awake_or_asleep():
    one, two = (gym.make_vec("Grid2048-v0", 2000, threads=n, max_stall=9) for n in (1, 2))
    actions = np.random.default_rng(0).integers(4, size=(1000, 2000))
    for envs in (one, two):
        envs.reset(seed=0)
        for step, row in enumerate(actions):
            envs.step(row)
            if step % 500 == 0:
                envs.close()
    assert_same(one.step(actions[0]), two.step(actions[0]))


@every_id_and_nim
def test_later_steps_overwrite_nothing(env_id):
    envs = gym.make_vec(env_id, 3, autoreset_mode="SameStep", max_episode_steps=4)
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    pairs = []
    for _ in range(10):
        result = envs.step(legal_actions(envs.action_masks(), rng))
        pairs.append((result, copy.deepcopy(result)))
    for result, kept in pairs:
        assert_same(result, kept)


@every_id_and_nim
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
    envs = gym.make_vec("Grid2048-v0", 64, threads=2)
    actions = np.zeros(64, int)
    envs.reset(seed=0)
    envs.step(actions)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(envs.step(actions + 1)), daemon=True)
    child.start()
    assert_same(results.get(timeout=60), envs.step(actions + 1))


def test_a_state_holds_the_steps_toward_the_limit():
    envs = gym.make_vec("Grid2048-v0", 2, max_episode_steps=3)
    actions = np.zeros(2, int)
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


def test_raise_mode_ignores_the_action_of_a_game_that_restarts():
    envs = gym.make_vec("TicTacToe-v0", 2, illegal="raise", opponent=None, max_episode_steps=1)
    envs.reset(seed=0)
    assert envs.step([4, 4])[3].all()
    envs.step([4, 4])
    assert not envs.board.any()


BOARDS = np.array([[[2, 0], [0, 0]], [[0, 4], [0, 0]], [[0, 0], [8, 8]]])


@pytest.mark.parametrize(
    ("env_id", "options", "option", "starts"),
    [
        ("Grid2048-v0", {"size": 2}, "board", BOARDS),
        ("Grid2048-v0", {"size": 2}, "board", BOARDS.tolist()),
        ("TicTacToe-v0", {"seat": 0}, "moves", [[], [4], np.array([0, 1])]),
        ("TicTacToe-v0", {}, "moves", np.array([[0, 1], [2, 3], [4, 5]])),
    ],
)
def test_each_game_can_have_its_own_start(env_id, options, option, starts):
    envs = gym.make_vec(env_id, 3, **options)
    single = gym.make(env_id, **options)
    expected = [single.reset(seed=i, options={option: start})[0] for i, start in enumerate(starts)]
    assert_same(envs.reset(seed=0, options={option: starts})[0], np.stack(expected))
    others = envs.reset(seed=9)[0]
    middle = np.array([False, True, False])
    observations, _ = envs.reset(seed=0, options={option: starts, "reset_mask": middle})
    assert_same(observations, np.stack([others[0], expected[1], others[2]]))
    with pytest.raises((TypeError, ValueError), match=option):
        single.reset(options={option: starts[:1]})


@pytest.mark.parametrize(
    ("env_id", "start", "words"),
    [
        ("TicTacToe-v0", {"moves": [[0], [1]]}, "one for each of the 3 games, not 2"),
        ("TicTacToe-v0", {"moves": [[0], [1], [2, 2]]}, "game 2: .*occupied"),
        ("TicTacToe-v0", {"moves": [[0], 1, [2]]}, "game 1: moves must"),
        ("TicTacToe-v0", {"moves": [0], "board": np.zeros((3, 3), int)}, "one start"),
        ("Grid2048-v0", {"board": np.full((3, 4, 4), 3)}, "game 0: "),
        (
            "Grid2048-v0",
            {"board": [np.eye(4, dtype=int) * 2] * 2 + [np.zeros((4, 4), int)]},
            "game 2",
        ),
    ],
)
def test_one_bad_start_changes_no_game(env_id, start, words):
    envs = gym.make_vec(env_id, 3)
    envs.reset(seed=0)
    state = envs.get_state()
    with pytest.raises(ValueError, match=words):
        envs.reset(seed=1, options=start)
    assert envs.get_state() == state and envs.np_random_seed == 0


@pytest.mark.parametrize("vector", [{}, {"threads": 1}, {"threads": 2}])
def test_a_second_thread_is_refused_while_a_step_is_under_way(vector):
    inside = threading.Event()
    leave = threading.Event()

    def wait(before, actions, after, info):
        inside.set()
        assert leave.wait(30)
        return actions

    options = {"opponent": None, "reward": wait}
    env = gym.make_vec("TicTacToe-v0", 2, **vector, **options) if vector else None
    env = env or gym.make("TicTacToe-v0", **options)
    env.reset(seed=0)
    first = threading.Thread(target=env.step, args=([4, 4] if vector else 4,))
    first.start()
    assert inside.wait(30)
    try:
        for use in (lambda: env.step([0, 0] if vector else 0), env.reset):
            with pytest.raises(RuntimeError, match="two threads"):
                use()
    finally:
        leave.set()
        first.join()
    assert (env.board.reshape(-1, 9) == np.eye(9)[4]).all()
