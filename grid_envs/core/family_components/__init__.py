"""The metrics, interactive play and recording that a family gets unless it has its own."""
