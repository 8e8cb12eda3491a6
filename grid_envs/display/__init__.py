"""Ways to show a game: ANSI colours, pictures and a window."""
