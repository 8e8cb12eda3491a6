"""The in-a-row family: tic-tac-toe for 2 to 10 players, Gomoku and Renju."""
