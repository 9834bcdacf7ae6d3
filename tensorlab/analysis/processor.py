"""What this machine's processor offers to a loop."""

from __future__ import annotations

import os
import sys
from functools import cache


@cache
def vector_bits() -> int:
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    return 512 if features.get("avx512f") else 256 if features.get("avx") else 128


def thread_count() -> int:
    """How many can run at once."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
