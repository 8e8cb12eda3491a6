"""What a stored thing does next, in a form that JSON holds. It runs on any release."""

import hashlib

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

STEPS = 40


def last_legal(masks):
    return masks.shape[-1] - 1 - masks[..., ::-1].argmax(-1)


def continuation(env):
    """The rewards of the next steps, and a digest of their observations."""
    digest = hashlib.sha256()
    rewards = []
    for _ in range(STEPS):
        observation, reward = step(env)
        digest.update(observation.tobytes())
        rewards.append(np.round(np.float64(reward), 5).tolist())
    return {"observations": digest.hexdigest(), "rewards": rewards}


def step(env):
    if isinstance(env, VecEnv):
        return env.step(last_legal(env.action_masks()))[:2]
    if isinstance(env, gym.vector.VectorEnv):
        return env.step(last_legal(env.action_masks()))[:2]
    if isinstance(env, gym.Env):
        result = env.step(last_legal(env.unwrapped.action_masks()))
        if result[2] or result[3]:
            env.reset()
        return result[:2]
    observation, reward, terminated, truncated, _ = env.last()
    env.step(None if terminated or truncated else last_legal(observation["action_mask"]))
    if not env.agents:
        env.reset()
    return observation["observation"], reward


def outputs(model, env_id, options):
    """A model's probabilities and values on positions that it has not seen."""
    envs = gym.make_vec(f"grid_envs:{env_id}", 3, **options)
    envs.reset(seed=99)
    for _ in range(2):
        observations, _ = step(envs)
    with torch.no_grad():
        given = torch.as_tensor(observations)
        probabilities = model.policy.get_distribution(given).distribution.probs
        return torch.cat([probabilities, model.policy.predict_values(given)], 1).tolist()
