"""The 2048 family: sliding tiles, with blockers and rule variants."""
