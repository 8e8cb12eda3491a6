"""The agents that play 2048: greedy, expectimax, n-tuple TD learning and an exact solver."""
