"""`make_vec_env`: the native `VecEnv`, and SB3's own `VecEnv`s over our games."""
