"""Giving tiles their storage, and then their addresses."""
