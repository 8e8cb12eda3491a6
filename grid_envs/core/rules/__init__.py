"""What a game is: its rules, positions, options and notation."""
