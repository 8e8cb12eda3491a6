"""Reading what earlier releases stored, as functions from old data to today's."""
