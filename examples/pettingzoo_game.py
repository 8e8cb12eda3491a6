"""Three players take turns at tic-tac-toe through PettingZoo's AEC interface."""

from grid_envs import multiagent

env = multiagent.env("MultiTicTacToe-v0", players=3, render_mode="ansi")
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated or truncated:
        print(f"{agent} gets {reward:+.1f}")
        env.step(None)
    else:
        env.step(env.action_space(agent).sample(mask=observation["action_mask"]))
print(env.render())
