import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
)

from grid_envs import agents
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.game2048.agents.network import Network
from grid_envs.sb3 import SelfPlay, make_vec_env
from grid_envs.sb3.models.model_provenance import env_provenance, keep_provenance, marked
from tests.driving import START_METHOD

GAME = "TicTacToe-v0"


def forms(env):
    """A model of this env: live, as a policy, saved plainly, saved as in a run, and loaded."""
    model = A2C("MlpPolicy", marked(env))
    model.save("bare.zip")
    keep_provenance(model)
    model.save("kept.zip")
    return [model, model.policy, "bare.zip", "kept.zip", A2C.load("kept.zip")]


def test_other_rules_are_refused_unless_someone_named_them():
    smaller_k = gym.make(GAME, size=5)
    for source in forms(make_vec_env(GAME, 2, size=5, k=4)):
        for use in (
            partial(agents.make, source, smaller_k),
            partial(agents.make, "mcts", smaller_k, model=source),
            partial(gym.make, GAME, size=5, opponent=source),
        ):
            with pytest.raises(ValueError, match=r"learnt with k=4.*default k=3"):
                use()
            with permitting(may_differ={"k": 3}):
                use()
        agents.make(source, gym.make(GAME, size=5, k=5))
        smaller_k.reset(seed=0)
        agents.make(source, smaller_k, may_differ=["k"]).act(smaller_k)
        with pytest.raises(ValueError, match="k=4"):
            agents.make(source, gym.make(GAME, size=5, k=4)).act(smaller_k)


class Mirrored(gym.ObservationWrapper):
    def observation(self, observation):
        return observation[..., ::-1]


class Reversed(gym.ActionWrapper):
    def action(self, action):
        return 8 - action


class Counted(gym.Wrapper):
    changes_play = False

    def reset(self, **given):
        return self.env.reset(**given)

    def step(self, action):
        return self.env.step(action)


class Negated(VecEnvWrapper):
    def reset(self):
        return 1 - self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return 1 - observations, *rest


@pytest.mark.parametrize("wrapper", [Mirrored, Reversed, Negated])
def test_a_model_is_not_played_without_its_wrapper(wrapper):
    name = wrapper.__name__
    if wrapper is Negated:
        env = Negated(make_vec_env(GAME, 2))
        with pytest.raises(ValueError, match=name):
            A2C("MlpPolicy", env).learn(10, SelfPlay())
        A2C("MlpPolicy", env).learn(10, SelfPlay(every=1, may_differ=[name]))
    else:
        env = make_vec_env(GAME, 2, wrapper_class=wrapper)
    for source in forms(env):
        with pytest.raises(ValueError, match=f"wrapper '{name}'"):
            agents.make(source, gym.make(GAME))
        agents.make(source, gym.make(GAME), may_differ=[name])


def test_wrappers_that_leave_play_alone_need_no_mention():
    def wrapped(env):
        env = ActionMasker(Counted(env), lambda env: env.unwrapped.action_masks())
        return gym.wrappers.RecordEpisodeStatistics(gym.wrappers.ClipReward(env, 0, 1))

    provenance = env_provenance(VecMonitor(DummyVecEnv([lambda: wrapped(gym.make(GAME))])))
    assert (provenance.wrappers, provenance.reward_wrappers) == ([], ["ClipReward", "Counted"])


def test_a_mixed_batch_keeps_each_of_its_variants():
    env = DummyVecEnv([partial(gym.make, GAME, size=5, k=k) for k in (4, 4, 3)])
    assert (env_provenance(env).values("k"), env_provenance(env).mixed()) == ([4, 3], ["k"])
    for source in forms(env):
        agents.make(source, gym.make(GAME, size=5))


def test_workers_are_asked_without_pickling_their_functions():
    class Local(Mirrored):  # Like the lambda, this class can't be pickled.
        def __str__(self):
            return "a description of its own"

    def make():
        return Local(gym.make(GAME, size=4, shaping=lambda boards: np.zeros(len(boards))))

    env = SubprocVecEnv([make], START_METHOD)
    model = A2C("MlpPolicy", env)
    keep_provenance(model)
    provenance = env_provenance(env)
    env.close()
    assert (provenance.env_id, provenance.values("size"), provenance.wrappers) == (
        GAME,
        [[4, 4]],
        ["Local"],
    )
    with pytest.raises(ValueError, match="Local"):
        agents.make(model, gym.make(GAME, size=4))


def test_a_model_has_the_statistics_of_its_own_moment_or_none():
    env = VecNormalize(make_vec_env(GAME, 2, seed=0))
    game = gym.make(GAME)
    model = A2C("MlpPolicy", env, seed=0).learn(20)
    model.save("early_bare.zip")
    keep_provenance(model)
    model.save("early.zip")
    early = env.obs_rms.mean.copy()
    model.learn(20)
    env.save("vecnormalize.pkl")
    for source in ("early.zip", A2C.load("early.zip")):
        agent = pickle.loads(pickle.dumps(agents.make(source, game)))
        assert np.array_equal(agent.evaluator.model.statistics.obs_rms.mean, early)
    with pytest.raises(ValueError, match="statistics that it had when it was saved"):
        agents.make("early_bare.zip", game)


def test_what_was_kept_lapses_when_the_model_learns_elsewhere():
    forms(make_vec_env(GAME, 2, size=5, k=4))
    model = A2C.load("kept.zip", make_vec_env(GAME, 2, size=5)).learn(10)
    agents.make(model, gym.make(GAME, size=5))


def test_weights_keep_their_rules_and_must_be_finite():
    network = Network(2)
    network.provenance = Provenance.of(
        "Grid2048-v0", [make_options("Grid2048-v0", size=2, blockers=1)]
    )
    network.save("w.npz")
    for source in ("w.npz", "search:weights=w.npz", "mcts:model=w.npz"):
        with pytest.raises(ValueError, match="blockers=1"):
            agents.make(source, gym.make("Grid2048-v0", size=2))
    network.weights[0] = np.nan
    with pytest.raises(ValueError, match="diverged"):
        network.save("w.npz")
    assert np.isfinite(Network.load("w.npz").weights).all()
