"""Each canonical rule of `arith` gives the expected program, which computes what the original did."""

import itertools
import re

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.dialects.arith import arith
from tensorlab.syntax import parse_type

# An expression is in Python's syntax. x and y are i8, u and v are f32, and c is i1. A number takes the type of the
# value beside it, a string is a predicate, and `to=` is the type of a cast.
ARGUMENTS = {"x": "i8", "y": "i8", "u": "f32", "v": "f32", "c": "i1"}

SIMPLIFIED = """
addi(0, x) -> x
addi(y, subi(x, y)) -> x
addi(muli(y, -1), x) -> subi(x, y)
subi(x, 0) -> x
subi(x, x) -> i8(0)
subi(addi(y, x), y) -> x
subi(x, subi(x, y)) -> y
subi(subi(x, y), x) -> subi(0, y)
muli(x, 0) -> i8(0)
muli(1, x) -> x
divsi(floordivsi(ceildivsi(divui(ceildivui(x, 1), 1), 1), 1), 1) -> x
remsi(x, 1) -> i8(0)
remui(x, 1) -> i8(0)
shli(shrsi(shrui(x, 0), 0), 0) -> x
maxsi(minsi(x, x), maxui(minui(x, x), x)) -> x
maxui(minui(x, -1), 0) -> x
maxui(x, -1) -> i8(-1)
minui(x, 0) -> i8(0)
maxsi(minsi(x, 127), -128) -> x
maxsi(x, 127) -> i8(127)
minsi(x, -128) -> i8(-128)
maxsi(c, True) -> c
andi(andi(x, -1), x) -> x
andi(x, 0) -> i8(0)
andi(xori(x, -1), x) -> i8(0)
andi(x, andi(x, y)) -> andi(x, y)
ori(ori(x, 0), x) -> x
ori(x, -1) -> i8(-1)
ori(c, xori(c, True)) -> i1(True)
xori(xori(xori(x, 0), y), y) -> x
xori(x, x) -> i8(0)
addf(subf(u, 0.0), -0.0) -> u
mulf(divf(u, 1.0), 1.0) -> u
negf(negf(u)) -> u
mulf(negf(u), negf(v)) -> mulf(u, v)
divf(negf(u), negf(v)) -> divf(u, v)
maximumf(minimumf(u, u), maxnumf(minnumf(u, u), u)) -> u
maximumf(minimumf(u, inf), -inf) -> u
maxnumf(minnumf(u, nan), nan) -> u
select(i1(True), x, y) -> x
select(i1(False), x, y) -> y
select(c, u, u) -> u
select(c, i1(True), False) -> c
select(c, i1(False), True) -> xori(c, True)
select(xori(c, True), x, y) -> select(c, y, x)
select(c, select(c, x, 3), select(c, 4, y)) -> select(c, x, y)
select(cmpi('eq', x, y), x, y) -> y
select(cmpi('ne', x, y), x, y) -> x
extsi(extsi(x, to='i16'), to='i32') -> extsi(x, to='i32')
extui(extui(x, to='i16'), to='i32') -> extui(x, to='i32')
extsi(extui(x, to='i16'), to='i32') -> extui(x, to='i32')
trunci(trunci(x, to='i5'), to='i3') -> trunci(x, to='i3')
trunci(extsi(x, to='i32'), to='i8') -> x
trunci(extsi(x, to='i32'), to='i16') -> extsi(x, to='i16')
trunci(extui(x, to='i32'), to='i16') -> extui(x, to='i16')
trunci(extui(x, to='i32'), to='i4') -> trunci(x, to='i4')
index_cast(extsi(x, to='i32'), to='index') -> index_cast(x, to='index')
index_castui(extui(x, to='i32'), to='index') -> index_castui(x, to='index')
index_cast(index_cast(x, to='index'), to='i8') -> x
index_castui(index_castui(x, to='index'), to='i8') -> x
bitcast(bitcast(u, to='i32'), to='f32') -> u
truncf(extf(u, to='f64'), to='f32') -> u
addi(100, addi(x, 100, overflowFlags='nuw')) -> addi(x, -56)
addi(subi(x, 3), 5) -> addi(x, 2)
addi(subi(3, x), 5) -> subi(8, x)
subi(addi(x, 3), 5) -> addi(x, -2)
subi(subi(x, 3), 5) -> subi(x, 8)
subi(subi(3, x), 5) -> subi(-2, x)
subi(5, addi(x, 3)) -> subi(2, x)
subi(5, subi(x, 3)) -> subi(8, x)
subi(5, subi(3, x)) -> addi(x, 2)
muli(muli(3, x), 5) -> muli(x, 15)
mulf(2.0, u) -> mulf(u, 2.0)
addui_extended(x, y)[0] -> addi(x, y)
mulsi_extended(x, y)[0] -> muli(x, y)
mului_extended(x, y)[0] -> muli(x, y)
"""
PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"
MIRRORED = "eq ne sgt sge slt sle ugt uge ult ule"
NEGATED = "ne eq sge sgt sle slt uge ugt ule ult"
for predicate, mirrored, negated in zip(PREDICATES.split(), MIRRORED.split(), NEGATED.split(), strict=True):
    SIMPLIFIED += f"""cmpi('{predicate}', x, x) -> i1({predicate == "eq" or predicate[2:] == "e"})
cmpi('{predicate}', 1, x) -> cmpi('{mirrored}', x, 1)
xori(cmpi('{predicate}', x, y), True) -> cmpi('{negated}', x, y)
"""
PAIRS = [line.split(" -> ") for line in SIMPLIFIED.strip().splitlines()]

KEPT = [
    "addf(u, 0.0)",
    "subf(u, -0.0)",
    "mulf(u, 0.0)",
    "subf(u, u)",
    "divf(u, u)",
    "addf(addf(u, 1.0), 2.0)",
    "maxnumf(u, -inf)",
    "cmpf('oeq', u, u)",
    "select(cmpf('oeq', u, v), u, v)",
    "select(c, i8(1), 0)",
    "divsi(x, x)",
    "subi(0, x)",
    "extui(extsi(x, to='i16'), to='i32')",
    "extsi(trunci(x, to='i4'), to='i8')",
    "extf(truncf(u, to='f16'), to='f32')",
    "index_cast(index_cast(index_cast(x, to='index'), to='i4'), to='index')",
    "mulsi_extended(x, y)[1]",
]


def program(expression, shape="{}"):
    """`shape` turns each element type into the type that is used."""
    builder = tl.Builder()

    def call(name):
        def build(*operands, to=None, **attrs):
            if isinstance(operands[0], str):
                attrs["predicate"], *operands = operands
            like = [operand for operand in operands if isinstance(operand, tl.Value)][-1].type
            values = [each if isinstance(each, tl.Value) else builder.constant(each, like) for each in operands]
            return builder.build(f"arith.{name}", *values, results=to and shape.format(to), **attrs)

        return build

    names = {name: call(name) for name in arith.ops} | {"inf": np.inf, "nan": np.nan}
    names |= {type: lambda number, type=type: builder.constant(number, shape.format(type)) for type in ("i1", "i8")}
    types = [shape.format(type) for type in ARGUMENTS.values()]
    builder.function("main", types, lambda *args: eval(expression, names | dict(zip(ARGUMENTS, args, strict=True))))
    return builder.module()


def returned_tree(module):
    """The returned expression, which does not depend on the order of independent ops."""
    body = module["main"].body
    trees = dict(zip(body.args, ARGUMENTS, strict=True))
    for op in body.ops:
        tree = (op.name, op.attrs, *map(trees.get, op.operands))
        trees.update((result, (*tree, position, result.type)) for position, result in enumerate(op.results))
    return tree


def edge_inputs():
    integers, floats = [0, 1, -1, 3, 27, -128, 127], [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan]
    rows = [
        (integers[a], integers[b], floats[a], floats[b], c)
        for a, b, c in itertools.product(range(7), range(7), (False, True))
    ]
    columns = zip(zip(*rows, strict=True), ARGUMENTS.values(), strict=True)
    return [np.array(column, parse_type(type).dtype) for column, type in columns]


@pytest.mark.parametrize(("before", "after"), PAIRS)
def test_a_rule_gives_the_simpler_program_and_the_same_numbers(before, after):
    inputs = edge_inputs()
    for shape in "{}", f"tensor<{len(inputs[0])}x{{}}>":
        result = tl.apply(program(before, shape), "canonicalize")
        assert returned_tree(result) == returned_tree(program(after, shape)), str(result)
    without_promises = program(re.sub(r", overflowFlags='\w+'", "", before), shape)
    got, want = (tl.run(module, *inputs, backend="reference") for module in (result, without_promises))
    np.testing.assert_array_equal(got, want, strict=True)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("expression", KEPT)
def test_what_only_looks_like_an_identity_is_kept(expression):
    module = program(expression)
    assert tl.apply(module, "canonicalize") is module


def test_every_rule_is_tried_here():
    traces = [tl.trace(program(before), "canonicalize") for before, _ in PAIRS]
    fired = {rewrite.rule for trace in traces for rewrite in trace.steps[0].rewrites}
    assert {rule.name for rule in arith.rules} <= fired


@pytest.mark.parametrize("type", ["i128", "tensor<?xi8>", "tensor<*xi8>", "tensor<2xi128>", "tensor<0xi8>"])
def test_types_whose_constants_cannot_be_computed_do_no_harm(type):
    module = tl.parse(f"""func.func @main(%x: {type}) -> {type} {{
      %a = arith.subi %x, %x : {type}
      %b = arith.maxsi %a, %x : {type}
      %c = arith.addi %a, %a : {type}
      %d = arith.cmpi eq, %b, %b : {type}
      %e = arith.ori %b, %c : {type}
      "my.use"(%d) : ({parse_type(type).with_scalar(parse_type("i1"))}) -> ()
      return %e : {type}
    }}""")
    assert "arith.maxsi" in str(tl.apply(module, "canonicalize"))
