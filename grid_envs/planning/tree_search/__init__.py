"""Monte Carlo tree search: PUCT, Gumbel root selection, MCTS-Solver and max^n.

One simulation has the usual four steps:

1. Select a path from the root (`selection`).
2. Expand the last node of the path by one child (`expansion`).
3. Evaluate the new leaf with a model (`search`), or by a playout (`rollouts`).
4. Back up the leaf's values, and any proof that the leaf gives (`backup`).

`root_results` then reads the move and the improved policy off the root. Each module gives its
formulas, and says where they differ from their sources:

- PUCT: Silver and others, "Mastering the game of Go without human knowledge", 2017.
- First-play urgency, in KataGo's form: Wu, "Accelerating Self-Play Learning in Go", 2019.
- Sequential halving with Gumbel noise, and completed Q-values: Danihelka, Guez, Schrittwieser and
  Silver, "Policy improvement by planning with Gumbel", 2022. The mctx library implements it.
- MCTS-Solver: Winands, Björnsson and Saito, "Monte-Carlo Tree Search Solver", 2008.
- max^n in tree search: Sturtevant, "An Analysis of UCT in Multi-Player Games", 2008.
"""
