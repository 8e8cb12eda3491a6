"""Monte Carlo tree search: PUCT, Gumbel root selection, MCTS-Solver and max^n."""
