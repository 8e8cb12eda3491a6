"""General tools that know no game: checks of values, files, statistics and the console."""
