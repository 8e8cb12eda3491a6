"""What a stored thing does next, in a form that JSON holds. It runs on any release."""

import hashlib
import importlib
import inspect

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

STEPS = 40
PUBLIC_MODULES = (
    "agents",
    "agents.td",
    "benchmark",
    "evaluation",
    "multiagent",
    "records",
    "runs",
    "sb3",
    "ui",
)


def last_legal(masks):
    return masks.shape[-1] - 1 - masks[..., ::-1].argmax(-1)


def continuation(env):
    """The rewards of the next steps, and a digest of their observations."""
    digest, rewards = hashlib.sha256(), []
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


def surface():
    """Every public name, with the parameters of whatever can be called."""
    found = {}
    for name in ("grid_envs", *(f"grid_envs.{each}" for each in PUBLIC_MODULES)):
        module = importlib.import_module(name)
        for member in module.__all__:
            found |= described(f"{name}.{member}", getattr(module, member))
    for env_id in ("Grid2048-v0", "Gomoku-v0"):
        found |= described(f"make({env_id})", type(gym.make(env_id).unwrapped))
        found |= described(f"make_vec({env_id})", type(gym.make_vec(env_id, 1)))
    make_vec_env = importlib.import_module("grid_envs.sb3").make_vec_env
    return found | described("make_vec_env()", type(make_vec_env("TicTacToe-v0", 1)))


def described(name, thing):
    if not (inspect.isclass(thing) or inspect.isfunction(thing)):
        return {name: None}
    found = {name: parameters(thing.__init__ if inspect.isclass(thing) else thing)}
    for base in thing.__mro__ if inspect.isclass(thing) else ():
        for member in vars(base) if base.__module__.startswith("grid_envs") else ():
            if not member.startswith("_") and not member.isupper():
                value = getattr(thing, member, None)
                is_method = inspect.isroutine(value) and callable(value)
                found[f"{name}.{member}"] = parameters(value) if is_method else None
    return found


def parameters(function):
    """As in a signature, with no annotations."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))
