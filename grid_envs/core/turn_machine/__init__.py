"""The engine that runs any `Game`: turns, chance, opponents and undo."""
