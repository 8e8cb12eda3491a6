"""The compiled parts of the in-a-row games: moves, wins, threats and observations."""
