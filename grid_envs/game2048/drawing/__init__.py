"""How 2048 is rendered, as text and as a picture."""
