"""What a model was trained on, and what a caller allows when opening one."""
