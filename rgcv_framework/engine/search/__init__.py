"""Choosing h, and replicating the choice."""
