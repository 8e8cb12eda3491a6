"""The two interfaces of what plays: `Agent` chooses moves, and `Evaluator` wraps a model."""
