"""A training script's command line: its flags, its hyperparameters and the run they ask for."""
