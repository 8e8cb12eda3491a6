"""One episode of 2048 with random legal moves."""

import gymnasium as gym

import grid_envs  # noqa: F401 (registers the environments)

env = gym.make("Grid2048-v0", render_mode="ansi")
observation, info = env.reset(seed=0)
env.action_space.seed(0)
done = False
while not done:
    action = env.action_space.sample(mask=info["action_mask"])
    observation, reward, terminated, truncated, info = env.step(action)
    done = terminated or truncated
print(env.render())
