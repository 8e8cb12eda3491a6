"""The native `VecEnv`, and SB3's own `VecEnv`s over our envs."""
