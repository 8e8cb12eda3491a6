"""Showing a game: the grid renderer, ANSI colours, drawing tools and a window."""
