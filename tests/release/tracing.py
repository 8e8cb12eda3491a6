"""What an env, a simulator or an agent does next, in a form that JSON holds.

It uses only public names, so it runs on any release that has a simulator.
"""

import hashlib

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecEnv

from grid_envs import agents

STEPS = 120
INFO = ("action_mask", "illegal", "max_tile", "score", "seat", "winner", "won")


class Trace:
    """A digest of everything that must be exact, and two sums of what may be rounded."""

    def __init__(self, mistakes=0.0):
        self.digest = hashlib.sha256()
        self.amounts = []
        self.mistakes = mistakes
        self.random = np.random.RandomState(0)  # Unlike a Generator's, its stream is frozen.

    def see(self, *things):
        for thing in things:
            if isinstance(thing, dict):
                self.see(*(thing[key] for key in ("observation", *INFO) if key in thing))
            elif np.asarray(thing).dtype.kind == "f":
                self.amounts.extend(np.ravel(thing))
            else:
                self.digest.update(f"{np.shape(thing)}".encode())
                self.digest.update(np.asarray(thing, np.int64).tobytes())

    def choose(self, masks):
        """Random actions, and which are legal. A share of them, `mistakes`, ignores the masks."""
        masks = np.atleast_2d(masks).astype(bool)
        careless = self.random.random_sample((len(masks), 1)) < self.mistakes
        actions = ((masks | careless) * (1 + self.random.random_sample(masks.shape))).argmax(1)
        return actions, masks[np.arange(len(masks)), actions]

    def pay(self, rewards, legal, ended):
        """Leaves out what an episode pays if an illegal move ends it."""
        self.see(np.where(~legal & ended, 0.0, rewards))

    def result(self):
        amounts = np.array(self.amounts, np.float64)
        sums = amounts.sum(), amounts @ np.sin(np.arange(len(amounts)))
        return {"digest": self.digest.hexdigest()[:16], "sums": [round(x, 5) for x in sums]}


def close_to(stored):
    return stored | {"sums": pytest.approx(stored["sums"], rel=1e-6, abs=1e-3)}


def trace(env, steps=STEPS, mistakes=0.0):
    """Play on at random in an env of any form."""
    log = Trace(mistakes)
    forms = {gym.Env: _step_single, gym.vector.VectorEnv: _step_vector, VecEnv: _step_sb3}
    step = next((step for form, step in forms.items() if isinstance(env, form)), _step_aec)
    for _ in range(steps):
        step(env, log)
    return log.result()


def _step_single(env, log):
    actions, legal = log.choose(env.unwrapped.action_masks())
    observation, reward, terminated, truncated, info = env.step(int(actions[0]))
    log.see(observation, terminated, truncated, info, env.unwrapped.board)
    log.see(np.array(getattr(env.unwrapped, "moves", []), np.int64))
    log.pay(reward, legal, terminated or truncated)
    if terminated or truncated:
        log.see(*env.reset())


def _step_vector(env, log):
    actions, legal = log.choose(env.action_masks())
    observations, rewards, terminated, truncated, info = env.step(actions)
    log.see(observations, terminated, truncated, info, env.board)
    log.pay(rewards, legal, ended := terminated | truncated)
    if "final_obs" in info:
        log.see(*info["final_obs"][ended])
        log.see({key: info["final_info"][key][ended] for key in INFO if key in info})
    if ended.any() and env.metadata["autoreset_mode"] == gym.vector.AutoresetMode.DISABLED:
        log.see(env.reset(options={"reset_mask": ended})[0])


def _step_sb3(env, log):
    actions, legal = log.choose(np.stack(env.env_method("action_masks")))
    observations, rewards, dones, infos = env.step(actions)
    log.see(observations, dones, *infos)
    log.see(*(infos[game]["terminal_observation"] for game in np.flatnonzero(dones)))
    log.pay(rewards, legal, dones)


def _step_aec(env, log):
    observation, reward, terminated, truncated, info = env.last()
    log.see(observation, float(reward), terminated, truncated, info, env.state())
    log.see(int(env.agent_selection.removeprefix("player_")))
    over = terminated or truncated
    env.step(None if over else int(log.choose(observation["action_mask"])[0][0]))
    if not env.agents:
        env.reset()


def trace_states(sim, states, steps=12):
    """Play on at random from a batch of positions, through one outcome of each move."""
    log = Trace()
    for _ in range(steps):
        log.see(sim.observe(states), sim.masks(states), sim.terminated(states))
        log.see(sim.seats(states), sim.boards(states))
        if not len(states := states[~sim.terminated(states)]):
            break
        afterstates, rewards = sim.step(states, log.choose(sim.masks(states))[0])
        outcomes, parents, odds = sim.outcomes(afterstates)
        log.see(rewards, parents, odds)
        states = outcomes[np.unique(parents, return_index=True)[1]]
    return log.result()


def moves_of(agent, env_id, options, steps=30):
    """The actions that an agent takes in seeded episodes."""
    env = gym.make(env_id, **options)
    actions = []
    env.reset(seed=5)
    player = agents.make(agent, env, seed=0)
    for _ in range(steps):
        actions.append(int(player.act(env)))
        if any(env.step(actions[-1])[2:4]):
            env.reset()
    return actions


def end_of(record):
    last = record.scenes()[-1].text(color=False)
    return {"last": last, "winner": record.winner, "players": list(record.players)}
