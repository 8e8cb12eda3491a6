"""What takes part in `learn`: run folders, self-play, late starts and checks of the set-up."""
