"""What this machine's processor offers to a loop."""

from __future__ import annotations

from functools import cache


@cache
def vector_bits() -> int:
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    return 512 if features.get("avx512f") else 256 if features.get("avx") else 128
