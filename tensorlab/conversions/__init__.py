"""Passes that take a program from one level to another, as from tensors to loops."""
