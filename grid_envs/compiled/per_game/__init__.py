"""Building machine code for one game, from its methods and its options."""
