"""What holds for every registered ID."""

import copy
import dataclasses
import itertools
import json
import pickle
import pydoc
import re

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import grid_envs
from grid_envs import ENV_IDS, IllegalMoveError
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.game2048.game import Game2048
from grid_envs.inarow.game import InARow
from grid_envs.support import memory_limit
from tests.driving import (
    IDS_2048,
    IDS_IN_A_ROW,
    assert_same,
    episode,
    every_id_and_nim,
    legal_action,
    quick_or_slow,
    started,
    with_illegal_move,
)
from tests.games.samples import Nim

# The tests that link a kernel for each option run on one ID of each engine and game by default.
REPRESENTATIVES = ("Grid2048-v0", "TicTacToe-v0", "ConnectFour-v0", "Othello-v0", "Nim-v0")
representative_ids = pytest.mark.parametrize(
    "env_id",
    [
        pytest.param(env_id, marks=[] if env_id in REPRESENTATIVES else [pytest.mark.slow])
        for env_id in (*ENV_IDS, "Nim-v0")
    ],
)


def observation_kinds(env_id):
    return make_options(env_id).game.OBSERVATIONS


def shaping_terms(env_id):
    return dict.fromkeys(make_options(env_id).game.SHAPING, 0.7)


@every_id_and_nim
def test_gymnasium_checker(env_id):
    check_env(gym.make(env_id).unwrapped)


@representative_ids
def test_gymnasium_checker_on_every_observation(env_id):
    for kind in observation_kinds(env_id):
        env = gym.make(env_id, observation=kind, mask_in_observation=True).unwrapped
        check_env(env, skip_render_check=True)


@every_id_and_nim
def test_masks_can_be_sampled_and_info_keeps_its_form(env_id):
    def form(info):
        return {key: (type(v), np.shape(v), np.asarray(v).dtype) for key, v in info.items()}

    env = gym.make(env_id, mask_in_observation=True).unwrapped
    first = env.reset(seed=0)[1]
    assert env.action_space.sample(mask=first["action_mask"]) in np.flatnonzero(env.action_masks())
    for _, (observation, reward, terminated, truncated, info) in episode(env):
        assert form(info) == form(first)
        assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
        assert info["action_mask"][env.action_space.sample(mask=info["action_mask"])]
        assert_same(observation["action_mask"], info["action_mask"])
        assert_same(env.action_masks(), info["action_mask"].astype(bool))
    assert terminated and info["action_mask"].all()


@every_id_and_nim
def test_any_constant_policy_ends_its_episode(env_id):
    env = started(env_id, illegal="ignore")
    for action in range(min(env.action_space.n, 9)):
        env.reset()
        assert any(any(env.step(action)[2:4]) for _ in range(5000))


@every_id_and_nim
def test_an_ignored_move_changes_nothing_but_counts_as_a_stall(env_id):
    env, action = with_illegal_move(env_id, illegal="ignore", illegal_reward=-3, max_stall=5)
    twin = copy.deepcopy(env)
    for _ in range(4):
        _, reward, terminated, truncated, info = env.step(action)
        assert (reward, terminated, truncated, info["illegal"]) == (-3, False, False, True)
    assert copy.deepcopy(env).step(action)[2:4] == (False, True)
    assert_same(list(episode(env)), list(episode(twin)))


@every_id_and_nim
def test_an_illegal_move_can_end_the_game_or_raise(env_id):
    env, action = with_illegal_move(env_id, illegal="end", illegal_reward=-3)
    _, reward, terminated, _, info = env.step(action)
    assert (reward, terminated, info["illegal"], info["action_mask"].all()) == (
        -3,
        True,
        True,
        True,
    )
    env, action = with_illegal_move(env_id, illegal="raise")
    state = env.get_state()
    with pytest.raises(IllegalMoveError, match=f"action {action} is illegal: "):
        env.step(action)
    assert env.get_state() == state


@every_id_and_nim
def test_an_action_outside_the_space_raises(env_id):
    env = started(env_id)
    state = env.get_state()
    for action in (-1, 999, 2**70, 1.5, 1.0, None, "1", True, [1], np.array([1]), np.zeros((2, 2))):
        with pytest.raises(ValueError, match="action must be an integer"):
            env.step(action)
    assert env.get_state() == state


@every_id_and_nim
def test_stepping_before_reset_or_after_the_end_raises(env_id):
    env = gym.make(env_id)
    with pytest.raises(ResetNeeded, match="no game yet"):
        env.step(0)
    env.reset(seed=0)
    list(episode(env))
    with pytest.raises(ResetNeeded, match="over"):
        env.step(0)


@every_id_and_nim
def test_returned_arrays_belong_to_the_caller(env_id):
    env, twin = (started(env_id, mask_in_observation=True) for _ in range(2))
    kept = list(episode(twin))
    for (_, result), (_, expected) in zip(episode(env), kept, strict=True):
        assert_same(result, expected)
        for array in (*result[0].values(), result[4]["action_mask"], env.board, env.action_masks()):
            array[...] = 0


@every_id_and_nim
def test_copies_and_states_continue_identically(env_id):
    env = started(env_id, seed=None)
    rng = np.random.default_rng(0)
    env.step(legal_action(env, rng))
    restored = gym.make(env_id).unwrapped
    restored.set_state(pickle.loads(pickle.dumps(env.get_state())))
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), restored]
    expected = list(episode(env)), env.reset()
    for other in copies:
        assert_same((list(episode(other)), other.reset()), expected)


def test_a_foreign_or_damaged_state_is_refused():
    env = started("Grid2048-v0")
    own = env.get_state()
    damaged = dataclasses.replace(own, data=tuple(b"\x7f" * len(part) for part in own.data))
    batch = gym.make_vec("Grid2048-v0", 2)
    batch.reset()
    cases = {
        "size": started("Grid2048-v0", size=3).get_state(),
        "damaged": damaged,
        "get_state": {},
    }
    cases |= {"number of games": batch.get_state(), "format": dataclasses.replace(own, format=9)}
    for words, state in cases.items():
        with pytest.raises((TypeError, ValueError), match=words):
            env.set_state(state)
    assert env.get_state() == own


@representative_ids
def test_shaping_telescopes_and_leaves_the_results_alone(env_id):
    def pieces(boards):
        return np.array([1.0 + (board != 0).sum() for board in boards])

    for shaping in (shaping_terms(env_id), pieces):
        plain = started(env_id)
        shaped = started(env_id, shaping=shaping, gamma=0.9)
        # With a discount of 0, the first reward takes the first potential back, and no more.
        steps = (episode(started(env_id, shaping=s, gamma=0)) for s in (None, shaping))
        (_, bare), (_, repaid) = map(next, steps)
        start = bare[1] - repaid[1]
        extra = 0
        for t, ((_, a), (_, b)) in enumerate(zip(episode(plain), episode(shaped), strict=True)):
            assert_same(a[4], b[4])
            extra += 0.9**t * (b[1] - a[1])
        assert extra == pytest.approx(-start)
    assert start > 0


@pytest.mark.parametrize("reward", ["log_score", "survival", "win"])
def test_the_score_does_not_depend_on_the_reward(reward):
    plain = started("Grid2048-v0")
    other = started("Grid2048-v0", reward=reward)
    assert_same([r[4] for _, r in episode(plain)], [r[4] for _, r in episode(other)])


@every_id_and_nim
def test_a_failing_shaping_function_changes_nothing(env_id):
    answers = iter([[0.0], "nonsense"])
    env = started(env_id, shaping=lambda boards: next(answers))
    state = env.get_state()
    mask = env.action_masks()
    with pytest.raises(ValueError, match="shaping must return"):
        env.step(int(mask.argmax()))
    assert env.get_state() == state
    assert_same(env.action_masks(), mask)


@pytest.mark.parametrize(
    ("env_id", "oblong"),
    quick_or_slow(
        [
            *((env_id, False) for env_id in REPRESENTATIVES),
            ("Grid2048Hard-v0", True),
            ("Renju-v0", True),
        ],
        [
            *((env_id, False) for env_id in (*ENV_IDS, "Nim-v0")),
            *((env_id, True) for env_id in IDS_2048 + IDS_IN_A_ROW),
        ],
    ),
)
def test_turning_then_stepping_equals_stepping_then_turning(env_id, oblong):
    options = {"opponent": None} if make_options(env_id).players > 1 else {}
    options |= {"size": (5, 6)} if oblong else {}
    for kind in observation_kinds(env_id):
        env, other = (started(env_id, observation=kind, **options) for _ in range(2))
        if len(env.symmetries) == 1:
            pytest.skip("the game has no symmetry but the identity")
        assert len(env.symmetries) == {"ConnectFour-v0": 2}.get(env_id, 4 if oblong else 8)
        steps = list(itertools.islice(episode(env), 3))
        observation = steps[-1][1][0]
        info = steps[-1][1][4]
        action = legal_action(env, np.random.default_rng(1))
        for turn in env.symmetries:
            if env_id in IDS_IN_A_ROW:
                again, new_info = other.reset(options={"moves": turn.actions(env.moves)})
            else:
                again, new_info = other.reset(options={"board": turn.boards(env.board)})
            assert_same(new_info["action_mask"], turn.masks(info["action_mask"]))
            if turn.refusal is not None:
                with pytest.raises(ValueError, match="can't be transformed"):
                    turn.observations(observation)
                continue
            seen, _, turned = turn(observation[None], info["action_mask"][None], np.array([action]))
            np.testing.assert_allclose(again, seen[0], atol=1e-6, strict=True)
            if hasattr(env, "afterstate"):  # Chance follows the move, so stop short of it.
                assert_same(other.afterstate(turned[0])[0], turn.boards(env.afterstate(action)[0]))
            else:
                stepped = copy.deepcopy(env).step(action)[0]
                assert_same(other.step(turned[0])[0], turn.observations(stepped))


@every_id_and_nim
def test_ansi_only_returns_a_string(env_id, capsys, monkeypatch):
    env = started(env_id, render_mode="ansi")
    assert env.render().strip()
    plain = started(env_id, render_mode="ansi", color=False).render()
    assert plain.isascii() and "\x1b" not in plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert env.render() == plain
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "TicTacToe-v0"])
def test_ansi_has_colour_by_default(env_id):
    assert "\x1b[" in started(env_id, render_mode="ansi").render()


@every_id_and_nim
def test_options_survive_json_yaml_and_numpy(env_id):
    rules = make_options(env_id).rules()
    numpy = {name: np.array(value)[()] for name, value in rules.items() if value is not None}
    options = started(env_id, **numpy, max_stall=np.uint8(7)).engine.options
    for stored in (
        json.loads(json.dumps(options.as_dict())),
        yaml.safe_load(json.dumps(options.as_dict())),
    ):
        assert gym.make(env_id, **stored).unwrapped.engine.options.as_dict() == options.as_dict()


@pytest.mark.parametrize(
    ("env_id", "options", "words"),
    [
        *(
            ("Grid2048-v0", {name: value}, name)
            for name, values in {
                "size": [1, 9, (4,), (4, 9), 4.0, "4", True, None],
                "start_tiles": [0, 16],
                "four_probability": [-0.1, 1.1, float("nan"), "0.1", 10**400],
                "merge": ["fast", None, ["classic"]],
                "blockers": [-1, 14],
                "blocker_mode": ["wall"],
                "spawn_on_noop": [1, "no"],
                "target": [4, 1000, 2**99, 2048.0],
                "observation": ["board"],
                "reward": ["points"],
                "shaping": [{"threats": 1}, {"empty": "x"}, "empty"],
                "gamma": [2],
                "illegal": ["skip"],
                "illegal_reward": [float("inf")],
                "max_stall": [0, None],
                "opponent": ["random"],
            }.items()
            for value in values
        ),
        ("Grid2048-v0", {"blocker": 1}, "did you mean 'blockers'"),
        ("MultiTicTacToe-v0", {"players": 11}, "players must be an integer from 2 to 10"),
        ("TicTacToe-v0", {"players": 10}, "players must be at most 9"),
        ("TicTacToe-v0", {"k": 4}, "k .* from 3 to 3"),
        ("Renju-v0", {"players": 3}, "needs players=2"),
        ("Renju-v0", {"k": 4}, "k=5"),
        ("Gomoku-v0", {"opponent": "perfect"}, "at most 16 cells"),
        ("Gomoku-v0", {"opponent": "strong"}, "opponent must be"),
        ("Gomoku-v0", {"opponent": 3}, "opponent must be"),
        ("Gomoku-v0", {"opponent": ["random", "random"]}, "1 entries"),
        ("Gomoku-v0", {"size": 27}, "3 to 26"),
        ("Gomoku-v0", {"seat": 2}, "seat"),
        ("TicTacToe-v0", {"opening": 5}, "opening"),
    ],
)
def test_a_bad_option_is_named(env_id, options, words):
    for build in (gym.make, lambda *a, **k: gym.make_vec(*a, 2, **k)):
        with pytest.raises((TypeError, ValueError)) as caught:
            build(env_id, **options)
        error = caught.value.__cause__ or caught.value  # gym.make appends every argument.
        assert re.search(words, str(error))


@every_id_and_nim
def test_a_shallow_copy_is_a_game_of_its_own(env_id):
    env = started(env_id)
    twin = copy.copy(env)
    action = int(env.action_masks().argmax())
    assert_same(env.step(action), twin.step(action))


def test_an_unknown_option_is_refused_in_the_words_that_torchrl_looks_for():
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'") as caught:
        gym.make("Gomoku-v0", frameskip=1)
    assert "unknown option 'frameskip': choose from size" in str(caught.value)


@every_id_and_nim
def test_reset_takes_minaris_option_and_no_unknown_one(env_id):
    env = gym.make(env_id)
    assert_same(env.reset(seed=1, options={"minari_autoseed": False}), env.reset(seed=1))
    with pytest.raises(ValueError, match="reset options must be"):
        env.reset(options={"autoseed": False})


@every_id_and_nim
def test_every_action_has_a_name_that_reads_back(env_id):
    for env in (gym.make(env_id).unwrapped, gym.make_vec(env_id, 2)):
        actions = np.arange(env.engine.action_count)
        assert [env.parse_action(f" {env.action_name(a)}\n") for a in actions] == actions.tolist()
        for text in ("", "nowhere", "9" * 5000, str(len(actions) + 100)):
            with pytest.raises(ValueError):
                env.parse_action(text)
        with pytest.raises(TypeError, match="must be a string"):
            env.parse_action(1)
        with pytest.raises(ValueError, match="action must be an integer"):
            env.action_name(len(actions))


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_help_shows_every_option_and_info_key(env_id):
    env = started(env_id)
    shown = pydoc.render_doc(type(env), renderer=pydoc.plaintext)
    names = [*env.engine.options.as_dict(), *env.reset()[1], "observation_space", "action_space"]
    assert not [name for name in names if not re.search(rf"\b{name}\b", shown)]


@every_id_and_nim
def test_kernels_get_64_bit_integers_where_numpys_default_has_32(env_id, monkeypatch):
    """As on Windows with NumPy 1.26."""

    def narrowed(function):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            stated = "dtype" in keywords or any(isinstance(a, type | np.dtype) for a in arguments)
            given = isinstance(arguments[0], np.ndarray)
            return result if stated or given or result.dtype != np.int64 else result.astype("i4")

        return call

    def play():
        envs = gym.make_vec(env_id, 20, autoreset_mode="SameStep", max_episode_steps=3)
        results = [envs.reset(seed=0), envs.reset(options={"reset_mask": np.arange(20) == 1})]
        results += [envs.step(envs.action_masks().argmax(1).tolist()) for _ in range(4)]
        engine = make_engine(make_options(env_id, illegal="raise"), 2)
        engine.reset(report := engine.new_report(), np.arange(2), [0, 1])
        engine.look(report)
        info = engine.info(report.masks, report.flags, report.numbers)
        return results, report[:-1], info, engine.observe(np.arange(2))

    expected = play()
    for name in ("full", "arange", "array", "asarray"):
        monkeypatch.setattr(np, name, narrowed(getattr(np, name)))
    assert np.full(2, 1).dtype == np.int32
    played = play()
    monkeypatch.undo()
    assert_same(played, expected)


@pytest.mark.parametrize("illegal", ["end", "ignore"])
@pytest.mark.parametrize("env_id", ["TicTacToe-v0", "ConnectFour-v0", "Nim-v0"])
def test_ending_an_episode_by_illegal_moves_gives_the_reward_of_a_loss(env_id, illegal):
    options = {"reward": {"win": 1, "loss": -2, "survival": -0.5}, "max_stall": 1}
    env, action = with_illegal_move(env_id, illegal=illegal, **options)
    assert env.step(action)[1:4] == (-2.5, illegal == "end", illegal == "ignore")


def test_a_state_of_another_game_with_the_same_options_is_refused():
    grid_envs.register("OtherNim-v0", type("OtherNim", (Nim,), {}))
    with pytest.raises(ValueError, match="rules=Nim, not OtherNim"):
        started("OtherNim-v0").set_state(started("Nim-v0").get_state())


def test_setting_an_option_as_an_attribute_changes_it_or_is_refused():
    envs = gym.make_vec("TicTacToe-v0", 8, vectorization_mode="sync")
    envs.set_attr("opponent", "perfect")
    assert envs.get_attr("opponent") == ("perfect",) * 8
    envs.reset(seed=0)
    for _ in range(30):
        assert envs.step([mask.argmax() for mask in envs.call("action_masks")])[1].max() <= 0
    env = started("TicTacToe-v0")
    for name, value in {"size": 4, "observation": "board"}.items():
        with pytest.raises(ValueError, match=f"{name} can't change"):
            setattr(env, name, value)
    assert env.size == (3, 3)


def test_looking_at_a_single_envs_engine_leaves_its_steps_alone():
    """The env's steps and the engine's other calls share one kernel."""
    env = started("TicTacToe-v0")
    twin = copy.deepcopy(env)
    report = env.engine.new_report()
    env.engine.look(report)
    assert_same(report.masks[0].astype(bool), env.action_masks())
    assert_same(list(episode(env)), list(episode(twin)))


@pytest.mark.parametrize(("game", "options"), [(InARow, {"k": 3}), (Game2048, {})])
def test_a_built_in_game_can_be_registered_with_other_defaults(game, options):
    grid_envs.register("Variant-v0", game, size=3, **options)
    env = started("Variant-v0")
    assert env.board.shape == (3, 3)
    assert env.engine.options.family.is_built_in


def test_a_batch_that_would_not_fit_in_a_container_is_refused(tmp_path, monkeypatch):
    (limit := tmp_path / "memory.max").write_text(f"{2**31}\n")
    monkeypatch.setattr(memory_limit, "_LIMIT_FILES", [limit])
    with pytest.raises(MemoryError, match=r"1,000,000 games need about .* lower num_envs"):
        gym.make_vec("Gomoku-v0", 1_000_000)
