"""The meanings of `arith` and `math` agree with plain Python on both backends, and with `mlir-opt` when folded."""

import itertools
import math
import operator
import random
from fractions import Fraction
from typing import NamedTuple

import jax
import numpy as np
import pytest
from support import BACKENDS, mlir_opt

import tensorlab as tl
from tensorlab.ir import FloatType, array_of, constant_of, number_attr
from tensorlab.rewrite import Fold, Log, rewrite_greedily
from tensorlab.syntax import parse_type

INTEGERS = ["i1", "i5", "i8", "i32", "i33", "i64", "index"]
FLOATS = ["f16", "bf16", "f32", "f64"]


class Case(NamedTuple):
    """An op, and for each row of operands, its results: `None` where they are poison or undefined."""

    name: str
    attrs: dict
    types: list
    rows: list
    rtol: float = 0.0

    @property
    def defined(self):
        return [(operands, results) for operands, results in self.rows if results is not None]

    def build(self, builder, operands):
        results = [operands[0].type.with_scalar(type) for type in self.types[len(operands) :]]
        return builder.create(self.name, operands, attrs=self.attrs, results=results).results


def case(name, inputs, outputs, definition, rtol=0.0, values=None, **attrs):
    inputs, outputs = [parse_type(type) for type in inputs], [parse_type(type) for type in outputs]
    rows = []
    for operands in values or itertools.product(*map(edge_values, inputs)):
        results = definition(*operands)
        rows.append((operands, results if results is None or isinstance(results, tuple) else (results,)))
    return Case(name, attrs, inputs + outputs, rows, rtol)


def edge_values(type):
    """Integers are given in their signed reading. There are no subnormals, which XLA flushes."""
    seeded = random.Random(str(type))
    if isinstance(type, FloatType):
        numbers = [0.0, -0.0, 1.0, -2.5, 0.5, 200.0, math.inf, -math.inf, math.nan, seeded.uniform(-1, 1)]
        return [float(type.dtype.type(number)) for number in numbers]
    half = 1 << type.width - 1
    return sorted({signed(n, type.width) for n in (0, 1, -1, 3, half, half - 1, seeded.getrandbits(type.width))})


def signed(number, width):
    return (number + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def integer_cases(t):
    width = parse_type(t).width
    s, u = (lambda n: signed(n, width)), (lambda n: n % (1 << width))

    def binary(name, definition, **attrs):
        return case(name, [t, t], [t], definition, **attrs)

    def shift(compute):
        return lambda a, b: compute(a, u(b)) if u(b) < width else None

    def promising(compute, read):
        return lambda a, b: r if (r := compute(read(a), read(b))) is not None and read(r) == r else None

    def quotient(rounding, read):
        return promising(lambda a, b: rounding(Fraction(a, b)) if b else None, read)

    def exact(fraction):
        return int(fraction) if fraction.denominator == 1 else None

    def power(a, b):
        return pow(a, b, 1 << width) if b >= 0 else None if a == 0 else a ** (b % 2) if abs(a) == 1 else 0

    wrapping = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul, "shli": shift(operator.lshift)}
    for name, compute in wrapping.items():
        yield binary(f"arith.{name}", compute)
        yield binary(f"arith.{name}", promising(compute, s), overflowFlags="nsw")
        yield binary(f"arith.{name}", promising(compute, u), overflowFlags="nuw")
    for name, compute in ("andi", operator.and_), ("ori", operator.or_), ("xori", operator.xor):
        yield binary(f"arith.{name}", compute)
    yield binary("arith.floordivsi", quotient(math.floor, s))
    for letter, r in ("s", s), ("u", u):
        yield binary(f"arith.div{letter}i", quotient(math.trunc, r))
        yield binary(f"arith.div{letter}i", quotient(exact, r), isExact=True)
        yield binary(f"arith.ceildiv{letter}i", quotient(math.ceil, r))
        yield binary(f"arith.rem{letter}i", lambda a, b, r=r: r(a) - int(Fraction(r(a), r(b))) * r(b) if b else None)
        yield binary(f"arith.shr{letter}i", shift(lambda a, n, r=r: r(a) >> n))
        yield binary(f"arith.shr{letter}i", shift(lambda a, n, r=r: exact(Fraction(r(a), 1 << n))), isExact=True)
        yield binary(f"arith.max{letter}i", lambda a, b, r=r: max(a, b, key=r))
        yield binary(f"arith.min{letter}i", lambda a, b, r=r: min(a, b, key=r))
        yield case(f"arith.mul{letter}i_extended", [t, t], [t, t], lambda a, b, r=r: (a * b, r(a) * r(b) >> width))
        for order in "lt", "le", "gt", "ge":
            holds = getattr(operator, order)
            yield case("arith.cmpi", [t, t], ["i1"], lambda a, b, r=r, f=holds: f(r(a), r(b)), predicate=letter + order)
    for predicate in "eq", "ne":
        yield case("arith.cmpi", [t, t], ["i1"], getattr(operator, predicate), predicate=predicate)
    yield case("arith.addui_extended", [t, t], [t, "i1"], lambda a, b: (a + b, (u(a) + u(b)) >> width))
    yield case("arith.select", ["i1", t, t], [t], lambda c, a, b: a if c else b)
    yield binary("math.ipowi", power)
    yield case("math.absi", [t], [t], abs)
    yield case("math.ctpop", [t], [t], lambda a: u(a).bit_count())
    yield case("math.ctlz", [t], [t], lambda a: width - u(a).bit_length())
    yield case("math.cttz", [t], [t], lambda a: (a & -a).bit_length() - 1 if a else width)


def ieee(function, pole=None):
    """Python raises where IEEE 754 gives NaN, or an infinity at a pole or on overflow."""

    def total(*operands):
        try:
            return function(*operands)
        except ValueError:
            return (pole or {}).get(operands[0], math.nan)

    return total


def divide(a, b):
    return a / b if b else a * math.copysign(math.inf, b)


def extremum(pick, skips_nan):
    def definition(a, b):
        numbers = [x for x in (a, b) if not math.isnan(x)]
        has_answer = numbers if skips_nan else len(numbers) == 2
        return pick(numbers, key=lambda x: (x, math.copysign(1, x))) if has_answer else math.nan

    return definition


def comparison(holds, on_nan):
    return lambda a, b: on_nan if math.isnan(a) or math.isnan(b) else holds(a, b)


def whole(rounding):
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def power(x, y):
    if x == 0 and y < 0:
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf
    try:
        return ieee(math.pow)(x, y)
    except OverflowError:
        return -math.inf if x < 0 and y % 2 == 1 else math.inf


def float_cases(t):
    rtol = {"f16": 2e-3, "bf16": 1e-2, "f32": 2e-6, "f64": 1e-14}[t]
    maximum, minimum = extremum(max, False), extremum(min, False)
    exact = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul, "remf": ieee(math.fmod)}
    exact |= {"maximumf": maximum, "minimumf": minimum, "maxnumf": extremum(max, True), "minnumf": extremum(min, True)}
    for name, definition in exact.items():
        yield case(f"arith.{name}", [t, t], [t], definition)
    yield case("arith.divf", [t, t], [t], divide, rtol)
    yield case("arith.negf", [t], [t], operator.neg)
    yield case("arith.addf", [t, t], [t], lambda a, b: None if math.isnan(a + b) else a + b, fastmath="nnan")
    yield case("arith.negf", [t], [t], lambda a: None if math.isinf(a) else -a, fastmath="ninf")
    orders = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    rows = [(letter + name, holds, letter == "u") for name, holds in orders.items() for letter in "ou"]
    rows += [(name, lambda a, b, v=v: v, on_nan) for name, v, on_nan in [("ord", 1, 0), ("uno", 0, 1)]]
    rows += [(name, lambda a, b, v=v: v, v) for name, v in [("true", 1), ("false", 0)]]
    for predicate, holds, on_nan in rows:
        yield case("arith.cmpf", [t, t], ["i1"], comparison(holds, on_nan), predicate=predicate)

    names = "sqrt cbrt exp exp2 expm1 sin cos tan asin acos atan sinh cosh tanh asinh acosh erf erfc"
    poles = {name: {} for name in names.split()} | {name: {0: -math.inf} for name in ("log", "log2", "log10")}
    for name, pole in (poles | {"log1p": {-1: -math.inf}, "atanh": {1: math.inf}}).items():
        yield case(f"math.{name}", [t], [t], ieee(getattr(math, name), pole), rtol)
    roundings = {"ceil": math.ceil, "floor": math.floor, "trunc": math.trunc, "roundeven": round}
    for name, rounding in (roundings | {"round": lambda x: math.floor(abs(x) + 0.5)}).items():
        yield case(f"math.{name}", [t], [t], whole(rounding))
    for name in "isnan", "isinf", "isfinite":
        yield case(f"math.{name}", [t], ["i1"], getattr(math, name))
    yield case("math.isnormal", [t], ["i1"], lambda x: math.isfinite(x) and x != 0)
    yield case("math.absf", [t], [t], abs)
    yield case("math.rsqrt", [t], [t], lambda x: divide(1.0, ieee(math.sqrt)(x)), rtol)
    yield case("math.sincos", [t], [t, t], lambda x: (ieee(math.sin)(x), ieee(math.cos)(x)), rtol)
    yield case("math.copysign", [t, t], [t], math.copysign)
    yield case("math.atan2", [t, t], [t], math.atan2, rtol)
    yield case("math.powf", [t, t], [t], power, rtol)
    yield case("math.fpowi", [t, "i32"], [t], power, rtol)
    triples = random.Random(0).sample(list(itertools.product(edge_values(parse_type(t)), repeat=3)), 60)
    yield case("math.fma", [t] * 3, [t], lambda a, b, c: a * b + c, rtol, triples)
    yield case("math.clampf", [t] * 3, [t], lambda x, low, high: maximum(minimum(x, high), low), 0, triples)


def cast_cases():
    fixed = [(t, parse_type(t).width) for t in INTEGERS if t != "index"]
    for (narrow, n), (wide, w) in itertools.combinations(fixed, 2):
        yield case("arith.extsi", [narrow], [wide], int)
        yield case("arith.extui", [narrow], [wide], lambda x, n=n: x % (1 << n))
        yield case("arith.trunci", [wide], [narrow], int)
        yield case("arith.trunci", [wide], [narrow], lambda x, n=n: fitting(x, -1 << n - 1, n), overflowFlags="nsw")
        yield case("arith.trunci", [wide], [narrow], lambda x, n=n, w=w: fitting(x % 2**w, 0, n), overflowFlags="nuw")
    for t, n in fixed:
        yield case("arith.index_cast", [t], ["index"], int)
        yield case("arith.index_castui", [t], ["index"], lambda x, n=n: x % (1 << n))
        yield case("arith.index_cast", ["index"], [t], int)
        for f in "f16", "f32", "f64":
            yield case("arith.sitofp", [t], [f], float)
            yield case("arith.uitofp", [t], [f], lambda x, n=n: float(x % (1 << n)))
            limits = [float(parse_type(f).dtype.type(x)) for x in (-(2.0 ** (n - 1)), 2.0 ** (n - 1), 2.0**n, -0.75)]
            values = [(x,) for x in edge_values(parse_type(f)) + limits]
            yield case("arith.fptosi", [f], [t], lambda x, n=n: fitting(x, -1 << n - 1, n), values=values)
            yield case("arith.fptoui", [f], [t], lambda x, n=n: fitting(x, 0, n), values=values)
    for narrow, wide in ("f16", "f32"), ("bf16", "f32"), ("f32", "f64"), ("f16", "f64"):
        yield case("arith.extf", [narrow], [wide], float)
        yield case("arith.truncf", [wide], [narrow], float)
    bits = {0x3F800000: 1.0, -0x80000000: -0.0, -0x00800000: -math.inf}
    yield case("arith.bitcast", ["i32"], ["f32"], bits.get, values=[(n,) for n in bits])
    yield case("arith.bitcast", ["f32"], ["i32"], {x: n for n, x in bits.items()}.get, values=[*zip(bits.values())])
    yield case("arith.bitcast", ["f16"], ["bf16"], lambda x: 2.0**-7, values=[(1.0,)])
    # Near 2048, an f16 holds only even numbers, and its largest is 65504.
    inputs = [2048.0, 2048.5, 2049.0, 2051.0, -2049.0, -2049.5, 1e6, -1e6, -0.0, math.inf]
    for mode, outputs in {
        "to_nearest_even": [2048, 2048, 2048, 2052, -2048, -2050, math.inf, -math.inf],
        "to_nearest_away": [2048, 2048, 2050, 2052, -2050, -2050, math.inf, -math.inf],
        "downward": [2048, 2048, 2048, 2050, -2050, -2050, 65504, -math.inf],
        "upward": [2048, 2050, 2050, 2052, -2048, -2048, math.inf, -65504],
        "toward_zero": [2048, 2048, 2048, 2050, -2048, -2048, 65504, -65504],
    }.items():
        table = dict(zip(inputs, outputs + inputs[-2:], strict=True))
        yield case("arith.truncf", ["f32"], ["f16"], table.get, values=[*zip(inputs)], roundingmode=mode)
    for mode, rounded in ("downward", 256.0), ("upward", 258.0):
        yield case("arith.truncf", ["f32"], ["bf16"], lambda x, r=rounded: r, values=[(257.0,)], roundingmode=mode)


def fitting(x, lowest, width):
    return int(x) if math.isfinite(x) and lowest <= int(x) < lowest + (1 << width) else None


def cases_for(kind):
    with np.errstate(all="ignore"):
        return list(cast_cases() if kind == "casts" else integer_cases(kind) if kind in INTEGERS else float_cases(kind))


def stored(numbers, type):
    return np.array([array_of(number_attr(number, type)) for number in numbers], type.dtype)


def assert_agree(case, got, numbers, type):
    want, message = stored(numbers, type), f"{case.name} {case.attrs} on {case.types}"
    assert got.dtype == want.dtype, message
    if not isinstance(type, FloatType):
        np.testing.assert_array_equal(got, want, message)
        return
    got, want = got.astype(float), want.astype(float)
    np.testing.assert_allclose(got, want, rtol=case.rtol, err_msg=message)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), message)


def on_backends(kinds, quick):
    """Compiling a hundred ops takes XLA a while, so only some types always go through it."""
    slow = [pytest.param(kind, "jax", marks=pytest.mark.slow) for kind in kinds if kind not in quick]
    return [(kind, "reference") for kind in kinds] + [(kind, "jax") for kind in quick] + slow


KINDS = [*INTEGERS, *FLOATS, "casts"]


@pytest.mark.parametrize(("kind", "backend"), on_backends(KINDS, quick=["i5", "f32"]))
def test_ops_on_tensors_agree_with_python(kind, backend):
    cases, builder, arrays, args = [case for case in cases_for(kind) if case.defined], tl.Builder(), [], []
    for case in cases:
        columns = list(zip(zip(*(operands for operands, _ in case.defined), strict=True), case.types, strict=False))
        arrays += [stored(column, type) for column, type in columns]
        args.append([tl.Value(parse_type(f"tensor<{len(column)}x{type}>")) for column, type in columns])
    rows = list(zip(cases, args, strict=True))
    builder.function("main", itertools.chain(*args), lambda *_: [r for c, a in rows for r in c.build(builder, a)])
    results = iter(tl.run(builder.module(), *arrays, backend=backend))
    for case, operands in rows:
        columns = zip(*(results for _, results in case.defined), strict=True)
        for column, type in zip(columns, case.types[len(operands) :], strict=True):
            assert_agree(case, np.asarray(next(results)), column, type)


def on_constants(cases):
    """A function for each case, which returns the op's results on each row of scalar constants."""
    builder = tl.Builder()

    def body(case):
        for operands, _ in case.rows:
            attrs = [number_attr(number, type) for number, type in zip(operands, case.types, strict=False)]
            yield from case.build(builder, [builder.arith.constant(value=attr) for attr in attrs])

    for number, case in enumerate(cases):
        builder.function(f"case{number}", [], lambda case=case: list(body(case)))
    return builder.module()


def returned_constants(function):
    constants = {op.results[0]: constant_of(op) for op in function.walk() if op.results}
    return [constants.get(value) for value in function.body.terminator.operands]


@pytest.mark.parametrize(
    "kind", [kind if kind in ("i1", "i5", "f32") else pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS]
)
def test_folding_agrees_with_python_and_leaves_what_is_undefined(kind):
    cases = cases_for(kind)
    folded = rewrite_greedily(on_constants(cases), [Fold()], Log())
    for case, function in zip(cases, folded.ops, strict=True):
        types, found = case.types[len(case.rows[0][0]) :], returned_constants(function)
        for position, type in enumerate(types):
            attrs = found[position :: len(types)]
            assert [attr is None for attr in attrs] == [results is None for _, results in case.rows], case
            got = np.array([array_of(attr) for attr in attrs if attr is not None], type.dtype)
            assert_agree(case, got, [results[position] for _, results in case.defined], type)


@pytest.mark.tool
@pytest.mark.parametrize("kind", KINDS)
def test_folding_agrees_with_mlir_opt(kind):
    cases = [case._replace(rows=case.defined) for case in cases_for(kind) if case.defined]
    # MLIR folds atan2(0, 0) to NaN, although the C function that it runs gives 0.
    cases = [c._replace(rows=[row for row in c.rows if c.name != "math.atan2" or any(row[0])]) for c in cases]
    module, compared = on_constants(cases), 0
    ours, theirs = tl.apply(module, "canonicalize"), tl.parse(mlir_opt(str(module), "--canonicalize"))
    for case, *functions in zip(cases, ours.ops, theirs.ops, strict=True):
        for got, want in zip(*map(returned_constants, functions), strict=True):
            if want is not None and got is not want:
                assert_agree(case, np.array([array_of(got)]), [want.value], want.type)
            compared += want is not None
    assert compared > 100


def test_every_op_has_a_definition_here():
    tested = {case.name for kind in ("i8", "f32", "casts") for case in cases_for(kind)}
    assert {name for name in tl.ops() if name.startswith(("arith.", "math."))} - tested == {"arith.constant"}


def scalar_function(op, types, result):
    args = ", ".join(f"%{name}: {type}" for name, type in zip("abc", types, strict=False))
    return tl.parse(f"func.func @main({args}) -> {result} {{\n%r = {op}\nreturn %r : {result} }}")


@pytest.mark.parametrize(
    ("op", "a", "b", "message"),
    [
        ("arith.divsi %a, %b", 1, 0, "divides by zero"),
        ("arith.remui %a, %b", 1, 0, "divides by zero"),
        ("arith.divsi %a, %b", -128, -1, "dividing -128 by -1"),
        ("arith.shli %a, %b", 1, 8, "shifts by 8"),
        ("arith.addi %a, %b overflow<nsw>", 127, 1, "127 and 1, although it is marked nsw"),
        ("math.ipowi %a, %b", 0, -1, "zero to a negative power"),
    ],
)
def test_the_reference_backend_says_what_is_undefined(op, a, b, message):
    with pytest.raises(tl.RunError, match=message) as caught:
        tl.run(scalar_function(f"{op} : i8", ["i8", "i8"], "i8"), np.int8(a), np.int8(b), backend="reference")
    assert caught.value.location.line == 2


def test_poison_that_is_not_selected_is_harmless():
    module = tl.parse("""func.func @main(%a: i8, %b: i8, %c: i1) -> i8 {
      %poison = arith.shli %a, %b : i8
      %r = arith.select %c, %poison, %b : i8
      return %r : i8
    }""")
    assert tl.run(module, np.int8(1), np.int8(9), False, backend="reference") == 9


def test_fma_does_not_round_its_product():
    module = scalar_function("math.fma %a, %b, %c : f64", ["f64"] * 3, "f64")
    x = 1 + 2.0**-30
    assert tl.run(module, x, x, -(x * x), backend="reference") == 2.0**-60
    assert tl.run(module, 1e200, -1e200, math.inf, backend="reference") == math.inf
    assert tl.run(module, 1e200, -1e200, 1.0, backend="reference") == -math.inf


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_constant_combines_with_a_traced_value(backend):
    module = tl.parse("""func.func @main(%x: bf16, %n: i8) -> (bf16, bf16, i8, i8) {
      %two = arith.constant 2.0 : bf16
      %seven = arith.constant -7 : i8
      %a = arith.subf %two, %x : bf16
      %b = arith.maximumf %two, %x : bf16
      %c = arith.divsi %seven, %n : i8
      %d = arith.minui %seven, %n : i8
      return %a, %b, %c, %d : bf16, bf16, i8, i8
    }""")
    results = tl.run(module, parse_type("bf16").dtype.type(3), np.int8(2), backend=backend)
    assert [(float(r), r.dtype.name) for r in results] == [(-1, "bfloat16"), (3, "bfloat16"), (-3, "int8"), (2, "int8")]


def test_directed_rounding_has_the_gradient_of_a_cast():
    function = tl.to_jax(scalar_function("arith.truncf %a upward : f32 to f16", ["f32"], "f16"))
    assert jax.grad(function)(np.float32(2049.0)) == 1
