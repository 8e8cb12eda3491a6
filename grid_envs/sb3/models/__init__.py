"""Trained SB3 models: opening their files safely, playing them and exporting them."""
