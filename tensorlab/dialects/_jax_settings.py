"""The settings under which JAX rules run, so that what a program means does not depend on the caller's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import jax

_OF_TRACING = {
    "numpy_dtype_promotion": "standard",
    "numpy_rank_promotion": "allow",
    "allow_f16_reductions": True,
    "check_tracer_leaks": False,  # A machine keeps the values of a region after it has left it.
    "debug_key_reuse": False,
    "threefry_partitionable": True,  # It decides which numbers a key gives.
}
_OF_RUNNING = {
    "enable_x64": True,
    "debug_nans": False,
    "debug_infs": False,
    "no_tracing": False,
    "no_execution": False,
    "transfer_guard_host_to_device": None,
    "transfer_guard_device_to_device": None,
    "transfer_guard_device_to_host": None,
}


@contextmanager
def _with(settings: Mapping[str, Any]) -> Iterator[None]:
    """Entering a setting costs far more than reading it, and most already have their values."""
    with ExitStack() as stack:
        for name, value in settings.items():
            if (setting := getattr(jax, name)).value != value:
                stack.enter_context(setting(value))
        yield


@contextmanager
def tracing_settings() -> Iterator[None]:
    """For tracing a program. The device, the default precision and the checks for NaN stay the caller's."""
    with _with(_OF_TRACING), jax.disable_jit(False):
        yield


@cache
def _of_reference() -> dict[str, Any]:
    try:
        place = {"default_device": jax.local_devices(backend="cpu")[0], "default_matmul_precision": None}
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out.
        place = {"default_device": None, "default_matmul_precision": "highest"}
    return _OF_TRACING | _OF_RUNNING | place


@contextmanager
def reference_settings() -> Iterator[None]:
    """For computing at once, on the CPU and at full precision, even inside the caller's `jit` or mesh."""
    with outside_tracing(), _with(_of_reference()), jax.disable_jit(False):
        yield


@contextmanager
def outside_tracing() -> Iterator[None]:
    """Leaves the caller's `jit` and mesh, so that arrays are made at once."""
    with jax.core.eval_context(), ExitStack() as stack:
        if not jax.sharding.get_abstract_mesh().empty:
            stack.enter_context(jax.set_mesh(None))
        yield
