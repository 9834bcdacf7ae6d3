"""Modules and callables made ready to time: compiled, with their arguments in place, and run once."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from time import perf_counter
from typing import Any

import jax
import numpy as np

from tensorlab.backends.jax.jitted import Jitted
from tensorlab.backends.jax.staging import is_traced
from tensorlab.backends.jax.x64 import x64_if
from tensorlab.ir import Error, RunError
from tensorlab.ir.machine import Array
from tensorlab.timing.hlo import digest_of, has_custom_call
from tensorlab.timing.results import Estimates, Timing


class Runner:
    """A callable as it is, on copies of the NumPy arrays, which it may write to."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        args: Sequence[object],
        device: jax.Device | None,
        x64: bool = False,
    ) -> None:
        if is_traced(args):
            raise Error("nothing can be timed under jit, grad or vmap.")
        self.name, self.function, self.args, self.device, self.x64 = name, function, args, device, x64

    @property
    def device_name(self) -> str:
        return str((self.device or jax.device_put(0).device).device_kind)

    def prepare(self) -> None:
        with self.running():
            self.args = self.placed()
            jax.block_until_ready(self.function(*self.args))

    def placed(self) -> Sequence[object]:
        """The arguments, where the calls are to find them."""
        return list(jax.tree.map(self.put, self.args))

    def put(self, leaf: object) -> object:
        if isinstance(leaf, np.ndarray):
            return leaf.copy(order="K")
        return jax.device_put(leaf, self.device) if isinstance(leaf, jax.Array) else leaf

    @contextmanager
    def running(self) -> Iterator[None]:
        """What the subject prints is dropped, since it runs many times."""
        with x64_if(self.x64), jax.default_device(self.device or jax.default_device.value), redirect_stdout(_Sink()):
            try:
                yield
                jax.effects_barrier()
            except Error:
                raise
            except Exception as error:
                reason = str(error).partition("\n")[0]
                raise RunError(f"cannot time {self.name}: it raised {type(error).__name__}: {reason}") from error

    def sample(self, calls: int) -> float:
        """The mean time of a call. JAX returns before the work is done, so each call is waited for."""
        function, args = self.function, self.args
        with self.running():
            start = perf_counter()
            for _ in range(calls):
                jax.block_until_ready(function(*args))
            return max(perf_counter() - start, 1e-9) / calls

    def timing(self, samples: Sequence[float], calls: int) -> Timing:
        return Timing(self.name, tuple(samples), calls)


class JitRunner(Runner):
    """A `jax.jit` function, of which XLA can say more."""

    function: Any

    def prepare(self) -> None:
        with self.running():
            self.args = jax.block_until_ready(self.placed())
            start = perf_counter()
            executable = self.function.lower(*self.args).compile()
            self.compile_seconds = perf_counter() - start
            hlo = executable.as_text() or ""
            self.estimates = Estimates() if has_custom_call(hlo) else _estimates(executable)
            # HLO's text leaves out large constants, and which arguments went unused. The results make up for both.
            digest, results = digest_of(hlo), _digest_of_arrays(self.first_results())
            self.fingerprint = digest and digest + results

    def put(self, leaf: object) -> object:
        return jax.device_put(leaf, self.device) if isinstance(leaf, np.ndarray | np.generic | jax.Array) else leaf

    def first_results(self) -> object:
        return self.function(*self.args)

    def timing(self, samples: Sequence[float], calls: int) -> Timing:
        return Timing(self.name, tuple(samples), calls, self.compile_seconds, self.estimates, self.fingerprint)


class ModuleRunner(JitRunner):
    """Every call starts from the same contents of its memrefs. LLVM's time counts only when it first meets a kernel."""

    def __init__(self, name: str, backend: Jitted, leaves: Sequence[object], device: jax.Device | None) -> None:
        self.backend, self.values = backend, backend.original.convert(leaves)
        super().__init__(name, backend, self.values, backend.place(device), backend.x64)

    def placed(self) -> Sequence[object]:
        self.function, args = self.backend.staged(self.values, self.device)
        return args

    def first_results(self) -> tuple[list[Array], dict[int, Array]]:
        """As `run` does it, which raises a failed assertion and lets Ctrl-C out of an endless loop."""
        return self.backend.run(self.values, self.device)[:2]


class _Sink(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def runner_of(name: str, function: Callable[..., Any], args: Sequence[object], device: jax.Device | None) -> Runner:
    return (JitRunner if isinstance(function, jax.stages.Wrapped) else Runner)(name, function, args, device)


def _estimates(executable: jax.stages.Compiled) -> Estimates:
    """XLA leaves out a count that is zero, and gives a negative one for what it cannot know."""
    cost, memory = executable.cost_analysis(), executable.memory_analysis()
    counts = [cost.get(key, 0) if cost else -1 for key in ("flops", "transcendentals", "bytes accessed")]
    return Estimates(*(None if n < 0 else n for n in (*counts, memory.temp_size_in_bytes if memory else -1)))


def _digest_of_arrays(results: object) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(results):
        is_key = isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(leaf) if is_key else leaf).tobytes())
    return digest.hexdigest()
