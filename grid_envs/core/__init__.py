"""What the game families share: the engine contract and the Gymnasium forms built on it."""
