"""What holds for every registered ID."""

import copy
import dataclasses
import itertools
import json
import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
import yaml
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

from grid_envs import IllegalMoveError
from tests.driving import (
    IDS_2048,
    assert_same,
    episode,
    every_id,
    legal_action,
    started,
    with_illegal_move,
)


def observation_kinds(env_id):
    return (
        ("planes", "exponents", "afterstates")
        if env_id in IDS_2048
        else ("planes", "board", "threats")
    )


def shaping_terms(env_id):
    names = (
        ("empty", "monotonic", "corner", "smooth") if env_id in IDS_2048 else ("threats", "center")
    )
    return dict.fromkeys(names, 0.7)


@every_id
def test_gymnasium_checker(env_id):
    check_env(gym.make(env_id).unwrapped)
    for kind in observation_kinds(env_id):
        env = gym.make(env_id, observation=kind, mask_in_observation=True).unwrapped
        check_env(env, skip_render_check=True)


@every_id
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


@every_id
def test_any_constant_policy_ends_its_episode(env_id):
    env = started(env_id, illegal="ignore")
    for action in range(min(env.action_space.n, 9)):
        env.reset()
        assert any(any(env.step(action)[2:4]) for _ in range(5000))


@every_id
def test_an_ignored_move_changes_nothing_but_counts_as_a_stall(env_id):
    env, action = with_illegal_move(env_id, illegal="ignore", illegal_reward=-3, max_stall=5)
    twin = copy.deepcopy(env)
    for _ in range(4):
        _, reward, terminated, truncated, info = env.step(action)
        assert (reward, terminated, truncated, info["illegal"]) == (-3, False, False, True)
    assert copy.deepcopy(env).step(action)[2:4] == (False, True)
    assert_same(list(episode(env)), list(episode(twin)))


@every_id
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


@every_id
def test_an_action_outside_the_space_raises(env_id):
    env = started(env_id)
    state = env.get_state()
    for action in (-1, 999, 2**70, 1.5, 1.0, None, "1", True, [1], np.array([1]), np.zeros((2, 2))):
        with pytest.raises(ValueError, match="action must be an integer"):
            env.step(action)
    assert env.get_state() == state


@every_id
def test_stepping_before_reset_or_after_the_end_raises(env_id):
    env = gym.make(env_id)
    with pytest.raises(ResetNeeded, match="no game yet"):
        env.step(0)
    env.reset(seed=0)
    list(episode(env))
    with pytest.raises(ResetNeeded, match="over"):
        env.step(0)


@every_id
def test_returned_arrays_belong_to_the_caller(env_id):
    env, twin = (started(env_id, mask_in_observation=True) for _ in range(2))
    kept = list(episode(twin))
    for (_, result), (_, expected) in zip(episode(env), kept, strict=True):
        assert_same(result, expected)
        for array in (*result[0].values(), result[4]["action_mask"], env.board, env.action_masks()):
            array[...] = 0


@every_id
def test_copies_and_states_continue_identically(env_id):
    env, rng = started(env_id, seed=None), np.random.default_rng(0)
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
    cases = {"size": started("Gomoku-v0").get_state(), "damaged": damaged, "get_state": {}}
    cases |= {"number of games": batch.get_state(), "format": dataclasses.replace(own, format=9)}
    for words, state in cases.items():
        with pytest.raises((TypeError, ValueError), match=words):
            env.set_state(state)
    assert env.get_state() == own


@every_id
def test_shaping_telescopes_and_leaves_the_results_alone(env_id):
    for shaping in (shaping_terms(env_id), lambda boards: (boards != 0).sum((1, 2)) + 1.0):
        plain, shaped = started(env_id), started(env_id, shaping=shaping, gamma=0.9)
        start, extra = shaped.engine.potentials(shaped.engine.seats()).item(), 0
        for t, ((_, a), (_, b)) in enumerate(zip(episode(plain), episode(shaped), strict=True)):
            assert_same(a[4], b[4])
            extra += 0.9**t * (b[1] - a[1])
        assert extra == pytest.approx(-start)
    assert start > 0


@pytest.mark.parametrize("reward", ["log_score", "survival", "win"])
def test_the_score_does_not_depend_on_the_reward(reward):
    plain, other = started("Grid2048-v0"), started("Grid2048-v0", reward=reward)
    assert_same([r[4] for _, r in episode(plain)], [r[4] for _, r in episode(other)])


@every_id
def test_a_failing_shaping_function_changes_nothing(env_id):
    answers = iter([[0.0], "nonsense"])
    env = started(env_id, shaping=lambda boards: next(answers))
    state, mask = env.get_state(), env.action_masks()
    with pytest.raises(ValueError, match="shaping must return"):
        env.step(int(mask.argmax()))
    assert env.get_state() == state
    assert_same(env.action_masks(), mask)


@every_id
@pytest.mark.parametrize("oblong", [False, True])
def test_turning_then_stepping_equals_stepping_then_turning(env_id, oblong):
    is_2048 = env_id in IDS_2048
    options = ({} if is_2048 else {"opponent": None}) | ({"size": (5, 6)} if oblong else {})
    for kind in observation_kinds(env_id):
        env, other = (started(env_id, observation=kind, **options) for _ in range(2))
        assert len(env.symmetries) == (4 if oblong else 8)
        steps = list(itertools.islice(episode(env), 3))
        observation, info = steps[-1][1][0], steps[-1][1][4]
        action = legal_action(env, np.random.default_rng(1))
        for turn in env.symmetries:
            seen, mask, turned = turn(
                observation[None], info["action_mask"][None], np.array([action])
            )
            start = (
                {"board": turn.boards(env.board)} if is_2048 else {"moves": turn.actions(env.moves)}
            )
            again, new_info = other.reset(options=start)
            assert_same((again, new_info["action_mask"]), (seen[0], mask[0]))
            if is_2048:
                assert_same(other.afterstate(turned[0])[0], turn.boards(env.afterstate(action)[0]))
            else:
                stepped = copy.deepcopy(env).step(action)[0]
                assert_same(other.step(turned[0])[0], turn.observations(stepped))


@every_id
def test_ansi_only_returns_a_string(env_id, capsys, monkeypatch):
    env = started(env_id, render_mode="ansi")
    assert "\x1b[" in env.render()
    plain = started(env_id, render_mode="ansi", color=False).render()
    assert plain.isascii() and "\x1b" not in plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert env.render() == plain
    assert capsys.readouterr() == ("", "")


@every_id
def test_options_survive_json_yaml_and_numpy(env_id):
    options = started(env_id, size=(np.int32(5), np.int64(6)), max_stall=np.uint8(7)).engine.options
    for stored in (
        json.loads(json.dumps(options.as_dict())),
        yaml.safe_load(json.dumps(options.as_dict())),
    ):
        assert gym.make(env_id, **stored).unwrapped.engine.options == options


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


@every_id
def test_a_shallow_copy_is_a_game_of_its_own(env_id):
    env = started(env_id)
    twin, action = copy.copy(env), int(env.action_masks().argmax())
    assert_same(env.step(action), twin.step(action))
