"""`benchmark`: times modules and callables on the same arguments, turn and turn about."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorlab.backends.running import BACKENDS, check_backend, entry_of
from tensorlab.checking.conventions import common_inputs
from tensorlab.checking.inputs import Generator
from tensorlab.checking.observation import Arguments, SignatureError, Subject
from tensorlab.checking.progress import Progress, showing_progress
from tensorlab.ir import Error, Module, RunError, counted
from tensorlab.ir.loading import loading_jax
from tensorlab.ir.machine import Array
from tensorlab.rewrite import require_module
from tensorlab.rewrite.provisional import sized_for
from tensorlab.timing.results import Timing, Timings

if TYPE_CHECKING:
    from tensorlab.timing.runners import Runner

SECONDS = 10.0
NO_INPUTS = "\nNo inputs were given. Choose the arguments with inputs=, or --run in a magic."
_SAMPLE_SECONDS = 0.005  # Long enough that the clock, and the switch from another subject, do not count.
_ENOUGH_ROUNDS, _ENOUGH_SECONDS, _MAX_ROUNDS = 15, 1.0, 40

Sampler = Callable[[int], float]
"""Makes that many calls, and gives the mean time of one."""


def benchmark(
    *subjects: Any,
    inputs: Any = None,
    entry: str | None = None,
    backend: str = "jax",
    device: Any = None,
    seconds: float = SECONDS,
) -> Timings:
    """Times modules and callables, and judges each against the first. Their results are not compared.

    A module runs with its arguments already on the device. Every call starts from the same contents of its memrefs, so
    the time includes copying those that it writes. A `jax.jit` function runs in the same way. Any other callable runs
    as it is, on one copy of the NumPy arguments. What the subjects print is discarded.

    1. Each subject is compiled and run once. The compile time includes tracing. It is near zero for a function that JAX
    has compiled before, and includes LLVM's time only when a kernel is first seen.
    2. The number of calls in a sample is doubled until they last 5 ms. Each call is waited for, so a time includes
    JAX's dispatch.
    3. A round takes one sample of each subject, in random order. There are 15 to 40 rounds, unless `seconds` runs out.
    4. The speed-up is the median of the rounds' ratios, with the 99% confidence interval of the sign test, which
    assumes nothing about the distribution of the noise.

    In a notebook, work that lasts over a second shows a progress bar. The plain text that a notebook stores has the
    conclusions but no times; `print` shows the times.

    Args:
        subjects: Modules and callables, or one dict that names them.
        inputs: A tuple of arguments for all of them. By default they are generated for the first module, with small
            sizes where its types leave them open.
        entry: The modules' function to time. By default `main`, or the only public function.
        backend: What runs the modules: `"jax"`, or `"native"`, which follows a loop schedule.
        device: `"cpu"`, `"gpu"`, `"tpu"` or one of `jax.devices()`.
        seconds: The most time to spend on samples. Compiling, warming up and one round always happen.
    """
    named = {name: sized_for(subject, inputs) for name, subject in _named(subjects).items()}
    bench = Benchmark(named, entry, device, seconds, backend)
    with showing_progress() as progress:
        return bench.run(inputs, progress)


class Benchmark:
    def __init__(
        self, subjects: Mapping[str, Any], entry: str | None, device: object, seconds: float, backend: str = "jax"
    ) -> None:
        with loading_jax():
            from tensorlab.backends.devices import find_device
            from tensorlab.backends.jax.jitted import Jitted

        if not (isinstance(seconds, int | float | np.number) and 0 < seconds < math.inf):
            raise Error(f"seconds must be a positive number, but is {seconds!r}.")
        check_backend(backend)
        if not issubclass(kind := BACKENDS[backend](), Jitted):
            raise Error(f"only the backends jax and native can be timed, not {backend!r}.")
        self.backend, self.backend_name = kind, backend
        self.subjects, self.device, self.seconds = subjects, find_device(device), float(seconds)
        self.programs = {name: Subject(each, entry) for name, each in subjects.items() if isinstance(each, Module)}
        programs = list(self.programs.values())
        self.types = programs[0].inputs if programs else ()
        for other in programs[1:]:
            with suppress(SignatureError):  # The same numbers may still suit both, as when only the precision differs.
                self.types = common_inputs(programs[0], other)
        self.signature = next((each.signature for each in programs if not each.destinations), None)

    def run(self, inputs: object, progress: Progress) -> Timings:
        if inputs is None:
            return self.run_generated(Generator(self.types, [*self.programs.values()]).first(), progress)
        args = arguments_in(inputs)
        leaves = self.signature.leaves(args) if self.signature else args
        return self._measure(args, leaves, "given", progress)

    def run_generated(self, leaves: Arguments, progress: Progress) -> Timings:
        trees = self.signature and self.signature.trees
        inputs = trees[0].unflatten(leaves) if trees else leaves
        try:
            return self._measure(inputs, leaves, "generated", progress)
        except RunError as error:
            if leaves or not self.programs:
                error.message += NO_INPUTS
            raise

    def _measure(self, inputs: Arguments, leaves: Sequence[Array], origin: str, progress: Progress) -> Timings:
        with loading_jax():
            from tensorlab.timing.runners import ModuleRunner, runner_of

        runners: list[Runner] = []
        for name, subject in self.subjects.items():
            if program := self.programs.get(name):
                args = program.with_destinations(leaves)
                if len(args) != len(program.signature.inputs):
                    wanted = counted(len(program.signature.inputs), "argument")
                    raise Error(f"all subjects get the same {counted(len(args), 'argument')}; {name} takes {wanted}.")
                # Prepared afresh, so that the compile time is real.
                backend = entry_of(subject, program.signature.name).afresh(self.backend_name)
                assert isinstance(backend, self.backend)
                runners.append(ModuleRunner(name, backend, args, self.device))
            else:
                runners.append(runner_of(name, subject, inputs, self.device))
        for runner in runners:
            progress.report(f"Compiling and warming up {runner.name}")
            runner.prepare()
        return Timings(side_by_side(runners, self.seconds, progress), runners[0].device_name, described(leaves, origin))


def arguments_in(inputs: object) -> tuple[object, ...]:
    if not isinstance(inputs, tuple | list):
        raise Error("inputs is a tuple of arguments. For one argument, write (x,).")
    return tuple(inputs)


def side_by_side(runners: Sequence[Runner], seconds: float, progress: Progress) -> tuple[Timing, ...]:
    calls = [calls_per_sample(runner.sample) for runner in runners]
    samples = interleaved([runner.sample for runner in runners], calls, seconds, progress)
    return tuple(runner.timing(samples[at], calls[at]) for at, runner in enumerate(runners))


def calls_per_sample(sample: Sampler) -> int:
    """Doubles the calls until they last long enough, which is also the warm-up."""
    calls = 1
    while sample(calls) * calls < _SAMPLE_SECONDS:
        calls *= 2
    return calls


def rounds_of(samplers: Sequence[Sampler], calls: Sequence[int]) -> Iterator[list[list[float]]]:
    """All the samples so far, after each round. Its order is shuffled, so that none always runs in another's wake."""
    samples: list[list[float]] = [[] for _ in samplers]
    shuffler = random.Random(0)
    while True:
        for at in shuffler.sample(range(len(samplers)), len(samplers)):
            samples[at].append(samplers[at](calls[at]))
        yield samples


def interleaved(
    samplers: Sequence[Sampler], calls: Sequence[int], seconds: float, progress: Progress
) -> list[list[float]]:
    """Rounds, until there are enough or the time is up."""
    for rounds, samples in enumerate(islice(rounds_of(samplers, calls), _MAX_ROUNDS), 1):
        spent = sum(sum(own) * count for own, count in zip(samples, calls, strict=True))
        enough = min(rounds / _ENOUGH_ROUNDS, spent / _ENOUGH_SECONDS)
        if enough >= 1 or spent + spent / rounds > seconds:
            break
        progress.report("Timing", max(enough, spent / seconds, rounds / _MAX_ROUNDS))
    return samples


def _named(subjects: Sequence[Any]) -> dict[str, Any]:
    pairs: list[tuple[str, Any]] = []
    for subject in subjects:
        if isinstance(subject, Mapping):
            pairs += [(str(name), each) for name, each in subject.items()]
        else:
            name = "module" if isinstance(subject, Module) else getattr(subject, "__name__", type(subject).__name__)
            pairs.append((name.strip("<>"), subject))
    if not pairs:
        raise Error("benchmark needs a module or a callable to time.")
    named, counts = {}, Counter(name for name, _ in pairs)
    for number, (name, subject) in enumerate(pairs, 1):
        if isinstance(subject, tuple | list | int | float) or hasattr(subject, "dtype"):
            raise Error(f"cannot time a value of type {type(subject).__name__}. Arguments go in inputs=.")
        if not callable(subject):
            require_module(subject)
        unique = name if counts[name] == 1 else f"{name} {number}"
        if unique in named:
            raise Error(f"two subjects are called {unique!r}.")
        named[unique] = subject
    return named


def described(leaves: Sequence[Array], origin: str) -> str:
    if not leaves:
        return "no arguments"
    arguments = counted(len(leaves), f"{origin} argument")
    if len(leaves) > 4 or not all(hasattr(leaf, "shape") for leaf in leaves):
        return arguments
    return f"{arguments} ({', '.join('x'.join(map(str, leaf.shape)) or 'scalar' for leaf in leaves)})"
