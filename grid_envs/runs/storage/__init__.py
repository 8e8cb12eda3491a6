"""The files of a run folder: their format, locking, checksums and atomic saves."""
