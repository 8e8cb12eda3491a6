import copy
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driving import quick_or_slow, started
from tests.game2048 import reference
from tests.game2048.variants import some_variants, variants
from tests.game2048.weights import REWARD, SHAPING, weighted

UP, RIGHT, DOWN, LEFT, UNDO = range(5)


def potential(options, board):
    return weighted(options.shaping or {}, reference.potentials(board))


def check_rewards(mode, seed, steps, **given):
    """Play any actions at all, and return the terms and the other kinds of step that came up."""
    games, rng, seen = 4, np.random.default_rng(seed), set()
    envs = gym.make_vec("Grid2048-v0", games, autoreset_mode=mode, observation="exponents", **given)
    options, over, last_rewards = envs.engine.options, np.zeros(games, bool), [0.0] * games
    envs.reset(seed=seed)
    for _ in range(steps):
        before, masks = envs.board.tolist(), envs.action_masks()
        actions = rng.integers(masks.shape[1], size=games)
        _, rewards, terminated, truncated, info = envs.step(actions)
        for i, (action, after) in enumerate(zip(actions, envs.board.tolist(), strict=True)):
            if over[i]:
                assert rewards[i] == 0
                continue
            if mode == "SameStep" and (terminated[i] or truncated[i]):
                last = info["final_obs"][i].astype(np.int64)
                after = np.where(last > 0, 2 ** last.clip(min=0), last).tolist()
            if not masks[i, action]:
                expected = options.illegal_reward
                seen.add("illegal")
            elif action == UNDO:
                expected = -last_rewards[i]
                seen.add("undo")
            else:
                terms = reference.reward_terms(before[i], action, after, options.game)
                expected = last_rewards[i] = weighted(options.reward, terms)
                seen |= {name for name, value in terms.items() if value}
            if truncated[i] or (terminated[i] and not masks[i, action]):
                won = max(map(max, after)) >= (options.game.target or 2048)
                loss = options.reward.get("loss", 0) * (not won)
                expected = expected + loss if masks[i, action] else min(expected, loss)
            ahead = 0 if terminated[i] else potential(options, after)
            expected += options.discount * ahead - potential(options, before[i])
            assert rewards[i] == pytest.approx(expected, abs=1e-9)
        ended = terminated | truncated
        seen |= {"truncated"} if truncated.any() else set()
        if mode == "NextStep":
            over = ended
        elif mode == "Disabled" and ended.any():
            envs.reset(options={"reset_mask": ended})
    return seen


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(
    ("size", "target"),
    quick_or_slow([(4, 32), ((2, 3), 32)], [(4, 32), ((2, 3), 32), ((2, 5), 64)]),
)
def test_every_term_matches_the_reference(mode, size, target):
    game = {
        "size": size,
        "target": target,
        "undo": True,
        "max_stall": 6,
        "blockers": 5 if size == 4 else 0,
    }
    reward_options = {"reward": REWARD, "shaping": SHAPING, "gamma": 0.9, "illegal_reward": -0.3}
    seen = check_rewards(mode, 0, 400, **game, **reward_options)
    assert seen == {*REWARD, "illegal", "undo", "truncated"}


@some_variants
@given(
    variants,
    st.sets(st.sampled_from(sorted(REWARD)), min_size=1),
    st.sets(st.sampled_from(sorted(SHAPING))),
    st.fixed_dictionaries({"undo": st.booleans(), "illegal": st.sampled_from(["ignore", "end"])}),
)
def test_any_terms_match_the_reference_in_any_variant(variant, terms, potentials, more):
    reward = {name: REWARD[name] for name in sorted(terms)}
    shaping = {name: SHAPING[name] for name in sorted(potentials)}
    check_rewards("NextStep", 1, 25, reward=reward, shaping=shaping, **variant, **more)


@pytest.mark.parametrize("tile", [256, 512, 32768])
def test_the_logarithm_of_a_large_score(tile):
    start = {"board": [[tile, tile, 0, 0], [0] * 4, [0] * 4, [0] * 4]}
    env = started("Grid2048-v0", start=start, reward="log_score")
    assert env.step(LEFT)[1] == pytest.approx(math.log2(1 + 2 * tile), rel=1e-15)


def test_running_out_of_moves_after_2048_is_no_loss():
    for top, expected in ((1024, 1), (2048, 0)):
        board = [[top, 8, 16, 8], [8, 16, 8, 16], [16, 8, 16, 8], [0, 32, 64, 32]]
        _, reward, terminated, _, _ = started(
            "Grid2048-v0", 0, {"board": board}, reward="loss"
        ).step(LEFT)
        assert (reward, terminated) == (expected, True)


@pytest.mark.parametrize("size", [4, 3, 5])
def test_shaping_goes_on_from_a_restored_or_given_board(size):
    env, other = (started("Grid2048-v0", seed, size=size, shaping=SHAPING) for seed in (0, 1))
    for action in [UP, LEFT] * 4:
        env.step(action)
    other.set_state(env.get_state())
    resumed = started("Grid2048-v0", start={"board": env.board}, size=size, shaping=SHAPING)
    options, before = env.engine.options, env.board.tolist()
    for game in (other, copy.deepcopy(env), resumed):
        reward = game.step(RIGHT)[1] - reference.move(before, RIGHT)[1]
        shaping = 0.99 * potential(options, game.board.tolist()) - potential(options, before)
        assert reward == pytest.approx(shaping)


@pytest.mark.parametrize(
    ("options", "actions"),
    [({"illegal": "end"}, [DOWN]), ({}, [DOWN] * 4), ({"undo": True}, [LEFT, UNDO] * 2 + [LEFT])],
    ids=["forfeit", "illegal moves", "undo loop"],
)
@pytest.mark.parametrize(("survival", "bonus"), [(0, 0), (-1, 0), (0, 5)])
def test_giving_up_is_rewarded_no_more_than_losing(options, actions, survival, bonus):
    reward_options = {"reward": {"loss": -10, "survival": survival}, "illegal_reward": bonus}
    doomed = [[64, 8, 16, 8], [8, 16, 8, 16], [16, 8, 16, 8], [0, 32, 64, 32]]
    losing = started("Grid2048-v0", 0, {"board": doomed}, **reward_options).step(LEFT)[1:3]
    assert losing == (-10 + survival, True)
    board = [[0] * 4] * 3 + [[0, 2, 0, 0]]
    env = started("Grid2048-v0", 0, {"board": board}, max_stall=4, **reward_options, **options)
    *early, last = (env.step(action)[1:4] for action in actions)
    assert all(reward > -10 and not any(ends) for reward, *ends in early)
    assert last[0] <= -10 + survival and any(last[1:])
