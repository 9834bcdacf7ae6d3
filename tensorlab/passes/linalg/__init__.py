"""Passes on `linalg`."""
