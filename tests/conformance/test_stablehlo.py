"""The tests of StableHLO's reference interpreter, which state their own answers in the `check` dialect."""

import re

import pytest
from support import BACKENDS, assert_round_trips, corpus

import tensorlab as tl

pytestmark = pytest.mark.tool

# Those that need the interpreter's own dialect or command line, or what the manual lists as left out.
OUT_OF_SCOPE = re.compile(r"interpreter\.|--args|!quant\.|stablehlo\.(infeed|outfeed|send|recv)\b")
# XLA keeps a NaN that is rounded to no mantissa bits, and cannot hold six-bit floats.
KNOWN_FAILURES = {"reference": {"reduce_precision:1"}, "jax": {"constant:13", "constant:14", "printing:1"}}
STRIDES = {"reference": 1, "jax": 7}
"""On JAX each case is compiled, so only some are run."""


def cases():
    for path in sorted(corpus("stablehlo/interpret").glob("*.mlir")):
        if "--args" not in (whole := path.read_text()):
            for number, text in enumerate(re.split(r"^// -----+$", whole, flags=re.MULTILINE)):
                if "func.func" in text and not OUT_OF_SCOPE.search(text):
                    yield f"{path.stem}:{number}", text


def run_case(text, backend):
    module = tl.parse(text)
    assert_round_trips(module)
    for name, function in module.symbols.items():
        if not function.body.args:
            tl.run(module, entry=name, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_programs_compute_what_they_expect(backend):
    """The known failures always run, so that one that is fixed has to leave the list."""
    failures, count = {}, 0
    for number, (name, text) in enumerate(cases()):
        if number % STRIDES[backend] and name not in KNOWN_FAILURES[backend]:
            continue
        count += 1
        try:
            run_case(text, backend)
        except tl.Error as error:
            failures[name] = error.message
    print(f"{count - len(failures)} of {count} pass on {backend}")
    assert count * STRIDES[backend] > 300
    assert failures.keys() == KNOWN_FAILURES[backend], "\n".join(f"{name}: {why}" for name, why in failures.items())
