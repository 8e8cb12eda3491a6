"""The compiled parts of 2048: moves, spawns, observations and rewards."""
