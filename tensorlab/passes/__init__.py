"""Passes that keep a program at its level. Those for one dialect are in the folder of its name."""
