"""The agents that play k in a row."""
