"""Goes once nothing imports it."""

from tensorlab.loops.statements import heading, listing

__all__ = ["heading", "listing"]
