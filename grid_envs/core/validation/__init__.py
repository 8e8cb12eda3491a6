"""Checking a user's rules by playing seeded random games."""
