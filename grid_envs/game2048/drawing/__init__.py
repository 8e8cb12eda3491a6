"""How 2048 is shown, as text and as a picture."""
