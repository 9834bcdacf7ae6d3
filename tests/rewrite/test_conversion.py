"""A lowering that converts types."""

import pickle
import re

import pytest
from support import assert_round_trips, assert_same_results

import tensorlab as tl

OPS = """
    %one = "clock.of"(%c1) : (i32) -> !clock.t<12>
    %start = "clock.of"(%x) : (i32) -> !clock.t<12>
"""
ADD = '"clock.add"({}, %one) : (!clock.t<12>, !clock.t<12>) -> !clock.t<12>'
BODIES = {
    "call": "%end = func.call @tick(%start, %one) : (!clock.t<12>, !clock.t<12>) -> !clock.t<12>",
    "select": "%end = arith.select %yes, %start, %one : !clock.t<12>",
    "scf.for": f"""%end = scf.for %i = %c1 to %x step %c1 iter_args(%t = %start) -> !clock.t<12> : i32 {{
        %u = {ADD.format("%t")}
        scf.yield %u : !clock.t<12> }}""",
    "affine.for": f"""%end = affine.for %i = 0 to 30 iter_args(%t = %start) -> !clock.t<12> {{
        %u = {ADD.format("%t")}
        affine.yield %u : !clock.t<12> }}""",
    "scf.if": """%end = scf.if %yes -> !clock.t<12> { scf.yield %start : !clock.t<12> }
        else { scf.yield %one : !clock.t<12> }""",
    "scf.while": f"""%end = scf.while (%t = %start) : (!clock.t<12>) -> !clock.t<12> {{
        %hour = "clock.hour"(%t) : (!clock.t<12>) -> i32
        %more = arith.cmpi ne, %hour, %c1 : i32
        scf.condition(%more) %t : !clock.t<12>
      }} do {{ ^bb0(%t: !clock.t<12>):
        %u = {ADD.format("%t")}
        scf.yield %u : !clock.t<12> }}""",
    "cf": """cf.cond_br %yes, ^join(%start : !clock.t<12>), ^join(%one : !clock.t<12>)
      ^join(%end: !clock.t<12>):""",
}


def program(body):
    return tl.parse(f"""
  func.func private @tick(%t: !clock.t<12>, %one: !clock.t<12>) -> !clock.t<12> {{
    %u = {ADD.format("%t")}
    return %u : !clock.t<12>
  }}
  func.func @main(%x: i32) -> i32 {{
    %c1 = arith.constant 1 : i32
    %yes = arith.cmpi sgt, %x, %c1 : i32 {OPS}
    {body}
    %r = "clock.hour"(%end) : (!clock.t<12>) -> i32
    return %r : i32
  }}""")


def hours(op):
    return op.result.type.params[0].value


def to_integer(type):
    return "i32" if str(type).startswith("!clock.t") else None


@pytest.fixture
def rules():
    clock = tl.Dialect("clock")
    clock.type("t", lambda type: None)
    pure = {"traits": "pure", "results": {"r": "any"}}
    clock.op("of", operands={"x": "i32"}, run=lambda machine, op, x: x % hours(op), **pure)
    clock.op("add", operands={"a": "any", "b": "any"}, run=lambda machine, op, a, b: (a + b) % hours(op), **pure)
    clock.op("hour", operands={"t": "any"}, run=lambda machine, op, t: t, **pure)

    @tl.rule("clock.of(x)")
    def of(op, builder):
        return f"arith.remui(x, {hours(builder.original(op))})"

    @tl.rule("clock.add(a, b)")
    def add(op, builder):
        return f"arith.remui(arith.addi(a, b), {hours(builder.original(op))})"

    return [of, add, tl.rule("clock.hour(t) -> t")]


@pytest.mark.parametrize("body", BODIES)
def test_signatures_carries_and_block_arguments_follow(rules, body):
    before = program(BODIES[body])
    after = tl.apply(before, tl.convert(to_integer, rules))
    assert "clock" not in after.text(generic=True) and "old_types" not in after.text(generic=True)
    assert_round_trips(after)
    for x in 0, 23:
        assert_same_results(before, after, x)


def test_a_dict_will_do_and_types_are_found_inside_others(rules):
    text = "func.func private @f(memref<4x{0}>, tuple<{0}, f32>, ({0}) -> ()) -> tensor<?x{0}>"
    lower = pickle.loads(pickle.dumps(tl.convert({"!clock.t<12>": "i8"})))
    assert tl.structural_equal(tl.apply(tl.parse(text.format("!clock.t<12>")), lower), tl.parse(text.format("i8")))
    untouched = tl.parse(text.format("!clock.t<24>"))
    assert tl.apply(untouched, lower) is untouched


def test_a_wrong_lowering_is_blamed_as_one_rewrite(rules):
    wrong = tl.rule("clock.add(a, b) -> arith.addi(a, b)", name="unwrapped")
    lower = tl.convert(to_integer, [wrong, *rules], name="lower")
    trace = tl.trace(program(BODIES["affine.for"]), [lower], check={"inputs": (5,)})
    step = trace.steps[0]
    assert [rewrite.rule for rewrite in step.rewrites] == ["lower"] and trace.blame.cell
    assert trace.blame.step is step and "lower" in trace._repr_mimebundle_()["text/html"]


def test_an_op_that_no_rule_converts_is_an_error_at_its_line(rules):
    picky = tl.rule("clock.add(a, a) -> a")
    with pytest.raises(tl.UnsupportedError) as caught:
        tl.apply(program(BODIES["call"]), tl.convert(to_integer, [picky, rules[0], rules[2]]))
    assert caught.value.location.line == 3
    assert re.match(
        r"no rule converts 'clock.add', whose !clock.t<.*> becomes i32. One came near", caught.value.message
    )


@pytest.mark.parametrize("op", ["arith.constant 1.0 : f32", '"other.make"() : () -> f32', "arith.extf %h : f16 to f32"])
def test_so_is_another_dialects_op_that_cannot_take_the_new_type(op):
    with pytest.raises(tl.UnsupportedError, match=r"line 2: no rule converts .* whose f32 becomes i32"):
        tl.apply(tl.parse(f"func.func @f(%h: f16) {{\n%x = {op}\nreturn }}"), tl.convert({"f32": "i32"}))


def test_a_rule_may_not_bring_the_old_type_back(rules):
    @tl.rule("arith.cmpi(x, _)")
    def again(x, builder):
        hour = builder.clock.hour(builder.clock.of(x, results="!clock.t<5>"), results="i32")
        return builder.arith.trunci(hour, results="i1")

    with pytest.raises(tl.UnsupportedError, match=r"made a 'clock.of', which still gives !clock.t<5"):
        tl.apply(
            tl.parse("func.func @f(%x: i32) -> i1 {\n%c = arith.cmpi eq, %x, %x : i32\nreturn %c : i1 }"),
            tl.convert(to_integer, again),
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"f32": ["i16", "i16"]},), "one type, not to 2"),
        (("f32",), "takes the types first"),
        (({}, ["cse"]), "takes rules"),
        ((lambda type: 1 / 0,), "the function that converts .* raised ZeroDivisionError"),
        (({"f32": "tensor<2xi16>"},), "elements would be tensors"),
    ],
)
def test_a_wrong_conversion_is_explained(arguments, message):
    with pytest.raises(tl.Error, match=message):
        tl.apply(tl.parse("func.func private @f(tensor<2xf32>)"), tl.convert(*arguments))


def test_a_type_without_parameters_stands_for_it_with_any():
    every = tl.Dialect("clock").type("t", lambda type: None)
    before = tl.parse("func.func private @f(!clock.t<12>, !clock.t<1000>)")
    assert "(!clock.t<12>, !clock.t<1000>)" in str(before)
    assert "(i8, i32)" in str(tl.apply(before, tl.convert({every: "i32", "!clock.t<12>": "i8"})))


def test_a_type_that_cannot_run_asks_to_be_lowered(rules):
    stored = program("%cell = memref.alloc() : memref<!clock.t<12>>\n" + BODIES["select"])
    for backend in "reference", "native":
        with pytest.raises(tl.UnsupportedError, match=r"Lower it first, with tl\.convert"):
            tl.run(stored, 1, backend=backend)
