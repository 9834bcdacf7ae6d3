"""`canonicalize` on the Shape dialect: what it simplifies, and that programs compute and fail as before."""

import random

import numpy as np
import pytest
from support import assert_pass, op_names

import tensorlab as tl

ALIASES = "!S = !shape.shape !Z = !shape.size !W = !shape.witness !E = tensor<?xindex> !T = tensor<?x4xf32>"
PARAMETERS = "%a: !S, %b: !S, %c: !S, %e: !E, %pair: tensor<2xindex>, %x: !T, %i: index"
ARGUMENTS = (2, 1), (3,), (1, 3), np.array([2, 3]), np.array([1, 3]), np.zeros((3, 4), np.float32), 1
SHAPE_OF = "%s = shape.shape_of %x : !T -> !E\n"


def function(result, body):
    ending = "" if "return" in body else f"return %r : {result}"
    return f"{ALIASES} func.func @main({PARAMETERS}) -> {result} {{\n{body}\n{ending}}}"


@pytest.mark.parametrize(
    ("result", "before", "after"),
    [
        ("index", SHAPE_OF + "%r = shape.rank %s : !E -> index", "%r = arith.constant 2 : index"),
        (
            "!Z",
            SHAPE_OF + "%one = shape.const_size 1 %r = shape.get_extent %s, %one : !E, !Z -> !Z",
            "%r = shape.const_size 4",
        ),
        (
            "!E",
            "%s = shape.const_shape [2, 3] : !S %r = shape.to_extent_tensor %s : !S -> !E",
            "%s = shape.const_shape [2, 3] : tensor<2xindex> %r = tensor.cast %s : tensor<2xindex> to !E",
        ),
        ("!S", "%s = shape.const_shape [] : !S %r = shape.broadcast %a, %s, %a : !S, !S, !S -> !S", "return %a : !S"),
        ("!S", "%r = shape.broadcast %e, %e : !E, !E -> !S", "%r = shape.from_extent_tensor %e : !E"),
        (
            "!S",
            """%s = shape.const_shape [5, 1, 1] : !S %t = shape.const_shape [3] : !S
            %r = shape.broadcast %s, %a, %t : !S, !S, !S -> !S""",
            """%s = shape.const_shape [5, 1, 3] : tensor<3xindex>
            %r = shape.broadcast %a, %s : !S, tensor<3xindex> -> !S""",
        ),
        (
            "index",
            "%z = shape.index_to_size %i %r = shape.size_to_index %z : !Z",
            "return %i : index",
        ),
        (
            "index",
            SHAPE_OF + "%r = tensor.extract %s[%i] : !E",
            "%r = tensor.dim %x, %i : !T",
        ),
        (
            "i1",
            SHAPE_OF + "%t = shape.const_shape [3, 5] : !S %r = shape.shape_eq %s, %t : !E, !S",
            "%r = arith.constant false",
        ),
        (
            "!S",
            SHAPE_OF
            + """%t = shape.const_shape [4] : !S
            %w = shape.cstr_broadcastable %s, %t : !E, !S
            %r = shape.assuming %w -> !S { shape.assuming_yield %a : !S }""",
            "return %a : !S",
        ),
        (
            "!W",
            """%v = shape.cstr_broadcastable %a, %b : !S, !S
            %w = shape.cstr_broadcastable %a, %b, %c : !S, !S, !S
            %true = shape.const_witness true
            %inner = shape.assuming_all %v, %true, %w
            %r = shape.assuming_all %inner, %v""",
            "%r = shape.cstr_broadcastable %a, %b, %c : !S, !S, !S",
        ),
        (
            "!S",
            """%w = shape.cstr_broadcastable %a, %b : !S, !S
            %unused, %r = shape.assuming %w -> (!S, !S) { shape.assuming_yield %a, %b : !S, !S }""",
            """%w = shape.cstr_broadcastable %a, %b : !S, !S
            %r = shape.assuming %w -> !S { shape.assuming_yield %b : !S }""",
        ),
    ],
)
def test_canonicalize_simplifies(result, before, after):
    assert_pass("canonicalize", function(result, before), function(result, after), *ARGUMENTS)


@pytest.mark.parametrize(
    "body",
    [
        "%w = shape.cstr_eq %a, %b : !S, !S return %a : !S",
        '%no = arith.constant false %w = shape.cstr_require %no, "never" return %a : !S',
        "%s = shape.const_shape [2] : !S %t = shape.const_shape [7] : !S %r = shape.broadcast %s, %t : !S, !S -> !S",
        SHAPE_OF + "%t = shape.const_shape [2, 4] : !S %w = shape.cstr_broadcastable %s, %t : !E, !S return %a : !S",
    ],
)
def test_canonicalize_keeps_what_fails(body):
    module = tl.parse(function("!S", body))
    assert tl.apply(module, "canonicalize") is module
    with pytest.raises(tl.RunError):
        tl.run(module, *ARGUMENTS, backend="reference")


def test_a_constraint_does_not_wait_for_a_stronger_one_past_what_it_guards():
    body = """%v = shape.cstr_eq %a, %b : !S, !S
      %r = "shape.debug_print"(%a) : (!S) -> !S
      %w = shape.cstr_eq %a, %b, %c : !S, !S, !S"""
    assert op_names(tl.apply(tl.parse(function("!S", body)), "canonicalize")).count("shape.cstr_eq") == 2


def random_program(rng):
    """Shapes in both spellings, known in full, in part or not at all, and a last op that tests or measures some."""
    lines, values = [], [("%a", "!S"), ("%e", "!E"), ("%pair", "tensor<2xindex>")]

    def emit(name, count, result, pool=values):
        names, types = map(", ".join, zip(*rng.choices(pool, k=count), strict=True))
        lines.append(f'%v{len(lines)} = "{name}"({names}) : ({types}) -> {result}')
        return f"%v{len(lines) - 1}", result

    for _ in range(2):
        extents = rng.choices([1, 1, 3, 4], k=rng.randint(0, 2))
        type = rng.choice(["!S", f"tensor<{len(extents)}xindex>"])
        values.append((f"%v{len(lines)}", type))
        lines.append(f"{values[-1][0]} = shape.const_shape {extents} : {type}")
    values.append(emit("shape.shape_of", 1, rng.choice(["!S", "!E", "tensor<2xindex>"]), [("%x", "!T")]))
    for _ in range(3):
        plain = [value for value in values if value[1] != "!S"]
        recipes = [
            ("shape.broadcast", rng.randint(1, 3), "!S"),
            ("shape.broadcast", rng.randint(1, 3), "!E", plain),
            ("shape.concat", 2, "!S"),
            ("shape.to_extent_tensor", 1, "!E"),
            ("shape.from_extent_tensor", 1, "!S", plain),
            ("tensor.cast", 1, "!E", plain),
        ]
        values.append(emit(*rng.choice(recipes)))
    endings = [("cstr_eq", 2, "!W"), ("cstr_broadcastable", 3, "!W"), ("is_broadcastable", 3, "i1")]
    name, count, type = rng.choice([*endings, ("shape_eq", 2, "i1"), ("rank", 1, "!Z"), ("concat", 2, "!S")])
    result, _ = emit(f"shape.{name}", count, type)
    return tl.parse(function(type, "\n".join([*lines, f"return {result} : {type}"])))


def outcome(module):
    try:
        return tl.run(module, *ARGUMENTS, backend="reference")
    except tl.RunError as error:
        return error


def test_canonicalize_keeps_the_results_of_random_programs_and_their_failing_constraints():
    rng, ran, failed = random.Random(0), 0, 0
    for _ in range(300):
        module = random_program(rng)
        before, after = outcome(module), outcome(tl.apply(module, "canonicalize"))
        if not isinstance(before, tl.RunError):
            ran += 1
            assert after == before, module
        elif "fails:" in before.message or "'shape.cstr_" in before.message.partition(" is given")[0]:
            failed += 1
            assert isinstance(after, tl.RunError), module
    assert ran > 100 and failed > 10


@pytest.mark.parametrize(
    "source",
    [
        "%bad = shape.meet %a, %b : !S, !S -> !S",
        "%m = shape.meet %a, %b : !S, !S -> !S %bad = shape.concat %m, %c : !S, !S -> !S",
        "%n = arith.constant -3 : index %bad = shape.from_extents %n : index",
        "%n = arith.constant -3 : index %m = arith.muli %i, %n : index %bad = shape.from_extents %m : index",
    ],
)
@pytest.mark.parametrize(
    ("result", "use"),
    [
        ("!W", "%s = shape.const_shape [] : !S %r = shape.cstr_broadcastable %bad, %s : !S, !S"),
        ("!W", "%r = shape.cstr_eq %bad, %bad : !S, !S"),
        ("i1", "%r = shape.is_broadcastable %bad, %bad : !S, !S"),
        ("!S", "%s = shape.const_shape [2] : !S %r = shape.any %bad, %s : !S, !S -> !S"),
        ("!Z", "%r = shape.rank %bad : !S -> !Z"),
        (
            "i1",
            """%t = shape.to_extent_tensor %bad : !S -> !E %s = shape.from_extent_tensor %t : !E
            %r = shape.shape_eq %s, %a : !S, !S""",
        ),
    ],
)
def test_canonicalize_does_not_swallow_an_error(source, result, use):
    module = tl.parse(function(result, f"{source}\n{use}"))
    for stage in module, tl.apply(module, "canonicalize"):
        assert "an error: 'shape." in outcome(stage).message


def test_a_shape_that_may_be_an_error_broadcasts_with_itself():
    body = "%s = shape.broadcast %a, %b : !S, !S -> !S %r = shape.is_broadcastable %s, %s : !S, !S"
    *_, constraint, constant, _ = tl.apply(tl.parse(function("i1", body)), "canonicalize")["main"].walk()
    assert (constraint.name, constant["value"]) == ("shape.cstr_broadcastable", True)
