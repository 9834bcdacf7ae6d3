"""What the ops of `vector` compute: against plain Python, and against MLIR's runner."""

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, mlir_runner
from support.vector_programs import CASES, random_contraction, random_transfer

import tensorlab as tl


def assert_gives_what_python_does(case, backends=BACKENDS):
    module = tl.parse(case.text)
    assert_round_trips(module)
    for backend in backends:
        got = tl.run(module, *case.values, backend=backend)
        assert np.shape(got) == np.shape(case.wanted), case.text
        np.testing.assert_array_equal(got, case.wanted, err_msg=f"on {backend}:\n{case.text}")


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_what_python_does(name):
    assert_gives_what_python_does(CASES[name])


@pytest.mark.parametrize("kind", ["memref", "tensor"])
def test_a_transfer_moves_what_a_loop_over_its_lanes_does(kind):
    for seed in range(80):
        assert_gives_what_python_does(random_transfer(seed, kind), BACKENDS if seed < 10 else ["reference"])


def test_a_contraction_gives_what_its_loops_do():
    for seed in range(80):
        assert_gives_what_python_does(random_contraction(seed), BACKENDS if seed < 12 else ["reference"])


def constant(name, type, value):
    """Defines `%name`, and gives the lines and the globals that do so."""
    is_float = type.scalar.dtype.kind == "f"
    numbers = np.array2string(value.astype(float if is_float else int), separator=", ", threshold=10**6)
    numbers = numbers.replace("nan", "0x7FC00000")
    if isinstance(type, tl.ir.MemRefType):
        return f"%{name} = memref.get_global @{name} : {type}", f"memref.global @{name} : {type} = dense<{numbers}>"
    return (
        f"%{name} = arith.constant {f'dense<{numbers}>' if isinstance(type, tl.ir.VectorType) else numbers} : {type}",
        "",
    )


def printing_program(cases):
    """Calls each case on its arguments, and prints a line."""
    functions, calls = [], []
    for at, case in enumerate(cases):
        types, names = [type for type, _ in case.args.values()], [f"x{at}{name}" for name in case.args]
        for line, variable in map(constant, names, map(tl.type, types), case.values):
            calls.append(line)
            functions.append(variable)
        functions.append(case.text.replace("@f", f"@f{at}"))
        operands = ", ".join(f"%{name}" for name in names)
        calls.append(f"%r{at} = call @f{at}({operands}) : ({', '.join(types)}) -> {case.result}")
        calls.append(f"vector.print %r{at} : {case.result}")
    return "\n".join([*functions, "func.func @main() {", *calls, "return", "}"])


@pytest.mark.tool
@pytest.mark.parametrize(
    "cases",
    [
        pytest.param(list(CASES.values()), id="each op"),
        pytest.param([random_transfer(seed) for seed in range(40)], id="transfers"),
        pytest.param([random_contraction(seed, is_plain=True) for seed in range(30)], id="contractions"),
    ],
)
def test_a_run_prints_what_the_runner_does(cases, capsys):
    text = printing_program(cases)
    tl.run(tl.parse(text), backend="reference")
    for case, ours, theirs in zip(
        cases, capsys.readouterr().out.splitlines(), mlir_runner(text).splitlines(), strict=True
    ):
        assert ours == theirs, case.text
