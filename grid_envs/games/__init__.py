"""Games of one file each, written as a user would write them."""
