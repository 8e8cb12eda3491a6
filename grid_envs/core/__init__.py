"""What the families of games share: `Game`, and the envs that run one."""
