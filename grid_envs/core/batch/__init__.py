"""A batch of games in flat arrays, which every kind of env drives."""
