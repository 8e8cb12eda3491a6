"""Opening the objects that releases 0.1 to 0.3 pickled as bare attributes."""
