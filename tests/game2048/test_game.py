"""`Game2048`, which the simulator and the search play by, against the reference and the env."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs import CHANCE, OVER
from grid_envs.core.envs.factory import make_options
from grid_envs.core.turn_machine.turn_envs import TurnVectorEnv
from grid_envs.game2048.game import Game2048
from grid_envs.registry import Family
from tests.driving import episode, started
from tests.game2048 import reference
from tests.game2048.variants import some_variants, variants
from tests.game2048.weights import REWARD, weighted


@some_variants
@given(variants, st.sampled_from(Game2048.OBSERVATIONS), st.integers(0, 1000))
def test_the_game_follows_the_env_move_for_move(variant, observation, seed):
    env = started("Grid2048-v0", seed, observation=observation, reward=REWARD, **variant)
    game, before = env.engine.game, env.board.tolist()
    board = game.load(env.board)
    for _, (action, (seen, reward, ended, _, info)) in zip(
        range(40), episode(env, seed), strict=False
    ):
        rewards, odds, mask = np.zeros(1), np.zeros(game.chance_count()), np.zeros(4, bool)
        assert game.play(board, 0, action, rewards) == CHANCE
        game.odds(board, 0, odds)
        assert (odds.reshape(-1, 2) > 0).T.tolist() == [
            (game.shown(board) == 0).ravel().tolist()
        ] * 2
        (cell,) = np.flatnonzero(game.shown(board) != env.board)
        outcome = 2 * cell + (env.board.flat[cell] == 4)
        assert game.resolve(board, 0, outcome, rewards) == (OVER if ended else 0)
        after = game.shown(board).tolist()
        terms = reference.reward_terms(before, action, after, game)
        assert after == env.board.tolist()
        assert [rewards[0], reward] == pytest.approx([weighted(REWARD, terms)] * 2)
        game.legal(board, 0, mask)
        assert mask.tolist() == reference.legal(after, game)
        game.observe(board, 0, out := np.zeros_like(seen))
        assert np.array_equal(out, seen)
        assert all(values[0] == info[name] for name, values in game.info(board[None]).items())
        for name, potential in reference.potentials(after).items():
            assert getattr(game, name)(board, 0) == pytest.approx(float(potential))
        before = after


def test_the_turn_machine_resets_and_plays_it_like_any_game():
    envs = TurnVectorEnv(3000, family=Family("tiles", Game2048), size=(2, 3), blockers=2)
    _, info = envs.reset(seed=0)
    boards = envs.board
    assert ((boards > 0).sum((1, 2)) == 2).all() and ((boards == -1).sum((1, 2)) == 2).all()
    assert all(900 < count < 1100 for count in (boards == -1).sum(0).flat)
    assert Counter(boards[boards > 0].tolist())[4] == pytest.approx(600, abs=90)
    actions = info["action_mask"].argmax(1)
    scores = [reference.move(*move)[1] for move in zip(boards.tolist(), actions, strict=True)]
    assert envs.step(actions)[1].tolist() == scores


def test_an_opening_is_refused():
    with pytest.raises(ValueError, match="no opening"):
        make_options("Grid2048-v0", opening=2)
