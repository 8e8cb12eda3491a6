"""How the in-a-row games are shown, as text and as a picture."""
