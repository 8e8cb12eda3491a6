"""The single and the vector Gymnasium env, and how they are registered and made."""
