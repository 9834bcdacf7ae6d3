"""The limits that keep odd input from exhausting the kernel. `docs/limits.md` lists them."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_NESTING = 256
"""Regions within regions, or brackets within brackets."""

MAX_FOLDED_ELEMENTS = 1 << 16
"""The largest constant that folding creates, splats apart."""

MAX_GENERATIONS = 1_000
"""How often in a row a rewrite's own result may be rewritten."""

MAX_ADDED_OPS = 1_000_000
"""How many ops one pass may create, beyond ten for each op that it was given."""

MAX_PRINTED_BYTES = 500_000
"""Of named weights, in what `print` shows."""

MAX_SPELLED_BYTES = 32_000_000
"""Of all constants. Those without names belong to the text, and other tools need them, so only memory limits them."""

MAX_ALLOCATION_BYTES = 4 << 30
"""The largest single value that a running program may create."""

# Parsers, printers and passes recurse over regions, taking up to 16 frames for each level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 16 * MAX_NESTING))


@contextmanager
def without_collection() -> Iterator[None]:
    """Immutable IR has no cycles, so looking for some while building a large module only wastes time."""
    enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if enabled:
            gc.enable()
