"""Tournaments and the ratings that come from them."""
