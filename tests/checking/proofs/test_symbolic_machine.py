"""The terms that a symbolic run gives have the values that `reference` computes, and z3 reads each term rightly."""

import itertools

import numpy as np
import pytest
import z3
from support import vector_programs
from support.linalg_programs import linalg_program
from support.nest_programs import memory_program
from support.random_programs import integer_program
from support.symbolic_runs import assert_runs_as_on_reference
from support.tile_programs import carry_program

import tensorlab as tl
from tensorlab.checking.inputs import Generator
from tensorlab.checking.observation import Subject
from tensorlab.checking.proofs.rules.instances import instances, is_elementwise
from tensorlab.checking.proofs.solving.encoding import encodings
from tensorlab.checking.proofs.terms import apply, constant, difference, negation, unknown
from tensorlab.ir.display import as_types
from tensorlab.rewrite.terms import Call


def arguments(module, count):
    subject = Subject(module, None)
    generator = Generator(subject.inputs, [subject], strict=True)
    return [generator.ordinary(), *(generator.edgy() for _ in range(count - 1))]


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["arith", "math", "index", "stablehlo"])
def test_each_elementwise_op_runs_as_on_reference(dialect):
    types = as_types(["i1", "i4", "i64", "ui8", "f16", "f64"])
    ops = [decl for decl in tl.ir.find_dialect(dialect).ops.values() if is_elementwise(decl) and decl.run]
    for decl in (decl for decl in ops if decl.operands and "complex" not in decl.name):
        modules = instances(Call(decl.name, None), types, with_promises=dialect == "arith")
        for module in modules[:: len(modules) // 8 + 1]:
            for args in arguments(module, 4):
                assert_runs_as_on_reference(module, args)


@pytest.mark.parametrize("seed", range(3))
def test_programs_with_branches_loops_and_memory_run_as_on_reference(seed):
    for text in integer_program(seed), memory_program(seed, depth=2)[0], linalg_program(seed, length=4):
        for args in arguments(module := tl.parse(text), 2):
            assert_runs_as_on_reference(module, args)


def test_vector_ops_run_as_on_reference():
    for name, case in vector_programs.CASES.items():
        if not any(word in name for word in ("gather", "scatter", "masked axpy")):
            assert_runs_as_on_reference(tl.parse(case.text), [value[()] for value in case.values], rtol=1e-6)


def test_tiles_at_planned_addresses_run_as_on_reference():
    module, args = carry_program(1)
    planned = tl.apply(module, "tile-assign-storage,tile-reuse-memory,tile-allocate-addresses")
    assert_runs_as_on_reference(planned, [np.asarray(arg)[()] for arg in args])


ON_INTEGERS = "add subtract multiply floor_divide remainder fmod maximum minimum less less_equal equal bitwise_and"
ON_INTEGERS += " bitwise_or bitwise_xor left_shift right_shift negative invert absolute bitwise_count"
ON_FLOATS = "add subtract multiply divide maximum minimum fmax fmin less less_equal equal negative absolute sqrt"
ON_FLOATS += " floor ceil trunc isnan isinf"


def assert_written_rightly(encoding, op, numbers, dtype):
    """Where the inputs have these values, z3 must admit NumPy's results. With constants it then has no other."""
    names = [unknown(at, dtype) for at in range(getattr(np, op).nin)]
    term = apply(op, *names, dtype=np.dtype(np.uint8) if op == "bitwise_count" else None)
    for values in itertools.product(numbers, repeat=len(names)):
        known = [constant(value, dtype) for value in values]
        claim = negation(difference(apply(op, *known, dtype=term.dtype), term))
        formula = z3.And(encoding.formula(claim), *encoding.axioms([claim]))
        pairs = zip(*(parts(encoding, each) for each in (names, known)), strict=True)
        found = z3.simplify(z3.substitute(formula, *pairs))
        assert z3.is_true(found) or z3.SimpleSolver(ctx=found.ctx).check(found) == z3.sat, (op, values)


def parts(encoding, terms):
    return [part for each in map(encoding.formula, terms) for part in (each if isinstance(each, tuple) else [each])]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "numbers"), [("i1", [-128, -7, -1, 0, 3, 127]), ("u1", [0, 3, 8, 255])])
def test_both_encodings_of_integers_admit_what_numpy_computes(dtype, numbers):
    for encoding, op in itertools.product(encodings(z3.Context(), True, False), ON_INTEGERS.split()):
        assert_written_rightly(encoding, op, numbers, np.dtype(dtype))


@pytest.mark.slow
@pytest.mark.parametrize("is_strict", [True, False])
def test_both_encodings_of_floats_admit_what_numpy_computes(is_strict):
    numbers, (_, encoding) = [-np.inf, -0.5, -0.0, 0.0, 4.0, np.inf, np.nan], encodings(z3.Context(), is_strict, True)
    for op in ON_FLOATS.split():
        some = [x for x in numbers if x != 0 or np.signbit(x)] if op in ("fmax", "fmin") else numbers
        assert_written_rightly(encoding, op, some, np.dtype(np.float32))
