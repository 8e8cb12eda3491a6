"""Callbacks and wrappers for training: run folders, self-play and late starts."""
