"""The agents that play 2048, and what they learn or solve."""
