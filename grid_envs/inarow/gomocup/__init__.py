"""Both sides of the Gomocup protocol: running a brain, and being one."""
