"""What any part may need and no game defines: checks, files and the console."""
