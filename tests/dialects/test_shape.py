"""What the Shape dialect's ops compute, how their errors travel, and which types they take."""

import itertools
import math

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips

import tensorlab as tl
from tensorlab.passes.shape.specialize.libraries import shape_functions

ALIASES = "!S = !shape.shape !Z = !shape.size !V = !shape.value_shape !W = !shape.witness !E = tensor<?xindex>"
SHAPES = [(), (1,), (3,), (0,), (2, 1), (2, 3), (1, 3), (4, 1, 3)]

on_both = pytest.mark.parametrize("backend", BACKENDS)


def function(parameters, results, body):
    return tl.parse(f"{ALIASES} func.func @main({parameters}) -> ({results}) {{\n{body}\n}}")


def binary(name, operands="!S", result="!S"):
    body = f'%r = "shape.{name}"(%a, %b) : ({operands}, {operands}) -> {result}\n return %r : {result}'
    return function(f"%a: {operands}, %b: {operands}", result, body)


def extents(shape):
    return np.array(shape, np.int64)


def numpy_broadcast(a, b):
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        return None


@pytest.mark.parametrize(
    ("name", "result", "oracle"),
    [
        ("broadcast", "!S", numpy_broadcast),
        ("concat", "!S", lambda a, b: a + b),
        ("meet", "!S", lambda a, b: a if a == b else None),
        ("any", "!S", lambda a, b: a if a == b else None),
        ("max", "!S", lambda a, b: tuple(map(max, a, b)) if len(a) == len(b) else None),
        ("min", "!S", lambda a, b: tuple(map(min, a, b)) if len(a) == len(b) else None),
        ("shape_eq", "i1", lambda a, b: a == b),
        ("is_broadcastable", "i1", lambda a, b: numpy_broadcast(a, b) is not None),
        ("cstr_eq", "!W", lambda a, b: a == b or None),
        ("cstr_broadcastable", "!W", lambda a, b: numpy_broadcast(a, b) is not None or None),
    ],
)
def test_ops_on_two_shapes_agree_with_python(name, result, oracle):
    module = binary(name, result=result)
    assert_round_trips(module)
    for a, b in itertools.product(SHAPES, repeat=2):
        if (wanted := oracle(a, b)) is not None:
            assert tl.run(module, a, b, backend="reference") == wanted
            continue
        with pytest.raises(tl.RunError) as caught:
            tl.run(module, a, b, backend="reference")
        assert f"shape.{name}" in str(caught.value) and f"{list(a)} and {list(b)}" in str(caught.value)


@pytest.mark.parametrize(("name", "oracle"), [("add", int.__add__), ("mul", int.__mul__), ("div", int.__floordiv__)])
@on_both
def test_arithmetic_agrees_with_python(name, oracle, backend):
    module = binary(name, "index", "index")
    for a, b in (10, 4), (-10, 4), (10, -4), (0, 3):
        assert tl.run(module, a, b, backend=backend) == oracle(a, b)


@on_both
def test_shapes_come_back_as_tuples_and_sizes_as_ints(backend):
    module = function(
        "%s: !S, %at: !Z",
        "!S, !S, !Z, !Z, !Z",
        """%head, %tail = "shape.split_at"(%s, %at) : (!S, !Z) -> (!S, !S)
        %rank = shape.rank %s : !S -> !Z
        %n = shape.num_elements %s : !S -> !Z
        %extent = shape.get_extent %s, %at : !S, !Z -> !Z
        return %head, %tail, %rank, %n, %extent : !S, !S, !Z, !Z, !Z""",
    )
    assert repr(tl.run(module, [2, 3, 4], 1, backend=backend)) == "((2,), (3, 4), 3, 24, 3)"


@pytest.mark.parametrize("argument", [3, "23", (2.5,), (-1,), None, ((1, 2),), (True,), (1 << 70,), {2: 3}])
def test_only_a_sequence_of_sizes_is_a_shape(argument):
    with pytest.raises(tl.RunError, match=r"argument 0 .* not a tuple of sizes"):
        tl.run(binary("concat"), argument, (), backend="reference")


PROPAGATING = """%a = shape.from_extent_tensor %x : !E
  %joint = shape.broadcast %a, %b {error = "bad {operands}"} : !S, !S -> !S
  %longer = shape.concat %joint, %b : !S, !S -> !S
  %n = shape.num_elements %longer : !S -> !Z
  %twice = shape.add %n, %n : !Z, !Z -> !Z
  """


@on_both
@pytest.mark.parametrize(
    ("result", "ending"),
    [("!Z", "return %twice : !Z"), ("index", "%i = shape.size_to_index %twice : !Z\n return %i : index")],
)
def test_an_error_surfaces_with_its_origin(result, ending, backend):
    """On JAX the extents of %x are traced, so the error is not known until the program runs."""
    module = function("%x: !E, %b: !S", result, PROPAGATING + ending)
    assert tl.run(module, extents([2, 1]), (3,), backend=backend) == 36
    with pytest.raises(tl.RunError) as caught:
        tl.run(module, extents([2, 4]), (3,), backend=backend)
    assert "'shape.broadcast' (line 3) cannot broadcast the shapes [2, 4] and [3]: bad {operands}" in str(caught.value)


@on_both
def test_an_error_is_harmless_until_it_surfaces_and_equals_only_errors(backend, capsys):
    ending = """%itself = shape.shape_eq %joint, %longer : !S, !S
      %other = shape.shape_eq %joint, %a : !S, !S
      %same = "shape.debug_print"(%joint) : (!S) -> !S
      return %itself, %other : i1, i1"""
    module = function("%x: !E, %b: !S", "i1, i1", PROPAGATING + ending)
    assert tl.run(module, extents([2, 4]), (3,), backend=backend) == (True, False)
    assert tl.run(module, extents([2, 3]), (3,), backend=backend) == (False, True)
    error, fine = capsys.readouterr().out.splitlines()
    assert error.startswith("error: 'shape.broadcast'") and "[2, 4] and [3]" in error and fine == "[2, 3]"


@pytest.mark.parametrize(
    ("op", "result", "message"),
    [
        ("shape.broadcast %a, %b : !E, !E -> !E", "!E", r"cannot broadcast the shapes \[2\] and \[3\]"),
        ("shape.get_extent %a, %i : !E, index -> index", "index", r"no extent -2 in the shape \[2\]"),
        ("shape.dim %a, %i : !E, index -> index", "index", r"no extent -2 in the shape \[1\]"),
        ('%h, "shape.split_at"(%a, %i) : (!E, index) -> (!E, !E)', "!E", r"cannot split the shape \[2\] at -2"),
        ("shape.div %i, %zero : index, index -> index", "index", "divides -2 by zero"),
        ("shape.meet %i, %zero : index, index -> index", "index", "the sizes -2 and 0"),
        ("shape.concat %a, %b : !E, !E -> tensor<3xindex>", "tensor<3xindex>", r"gives the shape \[2, 3\]"),
    ],
)
def test_a_fault_that_no_result_can_hold_is_undefined(op, result, message):
    line = op.replace("%h,", "%h, %r =") if op.startswith("%") else f"%r = {op}"
    module = function("%a: !E, %b: !E, %i: index, %zero: index", result, f"{line}\n return %r : {result}")
    with pytest.raises(tl.RunError, match=message) as caught:
        tl.run(module, [2], [3], -2, 0, backend="reference")
    assert caught.value.location.line == 2


def test_jax_refuses_a_rank_that_depends_on_data():
    body = '%h, %t = "shape.split_at"(%s, %at) : (!S, index) -> (!S, !S)\n return %h : !S'
    module = function("%s: !S, %at: index", "!S", body)
    assert tl.run(module, (2, 3, 4), -1, backend="reference") == (2, 3)
    with pytest.raises(tl.UnsupportedError, match="depends on data"):
        tl.run(module, (2, 3, 4), -1, backend="jax")


def test_meet_fills_in_open_extents():
    body = """%open = shape.const_shape [-9223372036854775808, 3] : !S
      %r = shape.meet %open, %s, error = "not a list of triples" : !S, !S -> !S
      return %r : !S"""
    module = function("%s: !S", "!S", body)
    assert_round_trips(module)
    assert tl.run(module, (5, 3), backend="reference") == (5, 3)
    with pytest.raises(tl.RunError, match="not a list of triples"):
        tl.run(module, (5, 4), backend="reference")


@on_both
@pytest.mark.parametrize(("type", "size"), [("!S", "!Z"), ("!E", "index")])
def test_reduce_visits_each_extent_with_its_position(type, size, backend):
    module = function(
        f"%s: {type}, %one: {size}, %zero: index",
        f"{size}, index",
        f"""%r:2 = shape.reduce(%s, %one, %zero) : {type} -> ({size}, index) {{
        ^bb0(%i: index, %extent: {size}, %product: {size}, %sum: index):
          %p = shape.mul %product, %extent : {size}, {size} -> {size}
          %q = arith.addi %sum, %i : index
          shape.yield %p, %q : {size}, index
        }}
        return %r#0, %r#1 : {size}, index""",
    )
    assert_round_trips(module)
    for shape in (), (2, 3, 4):
        assert tl.run(module, shape, 1, 0, backend=backend) == (math.prod(shape), sum(range(len(shape))))


@on_both
def test_a_value_keeps_its_shape_or_becomes_an_error(backend):
    module = function(
        "%x: !V, %list: tensor<2xi32>",
        "!S, tensor<?x?xf32>",
        """%s = shape.value_as_shape %list : tensor<2xi32> -> !S
        %pair = shape.with_shape %x, %s : !V, !S
        %again = shape.shape_of %pair : !V -> !S
        %y = shape.value_of %pair : tensor<?x?xf32>
        return %again, %y : !S, tensor<?x?xf32>""",
    )
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    shape, y = tl.run(module, x, [2, 3], backend=backend)
    assert shape == (2, 3) and np.array_equal(y, x)
    with pytest.raises(tl.RunError, match=r"cannot give the shape \[3, 2\] to a value of the shape \[2, 3\]"):
        tl.run(module, x, [3, 2], backend=backend)
    with pytest.raises(tl.RunError, match="finds int32"):
        tl.run(module, x.astype(np.int32), [2, 3], backend=backend)


@on_both
def test_a_constraint_fails_only_on_the_path_that_is_taken(backend):
    module = function(
        "%a: !S, %b: !S, %check: i1, %holds: i1",
        "",
        """scf.if %check { %w = shape.cstr_eq %a, %b : !S, !S }
        %w = shape.cstr_require %holds, "it {must} hold"
        shape.assuming %w {}
        return""",
    )
    assert tl.run(module, (2,), (3,), False, True, backend=backend) is None
    with pytest.raises(tl.RunError, match=r"line 2: 'shape.cstr_eq' fails: the shapes \[2\] and \[3\]"):
        tl.run(module, (2,), (3,), True, True, backend=backend)
    with pytest.raises(tl.RunError, match=r"fails: it \{must\} hold"):
        tl.run(module, (2,), (3,), False, False, backend=backend)


@on_both
def test_a_false_witness_stops_what_assumes_it(backend):
    body = """%no = shape.const_witness false
      %all = shape.assuming_all %w, %no
      %r = shape.assuming %all -> !W { shape.assuming_yield %w : !W }
      return %r : !W"""
    module = function("%w: !W", "!W", body)
    for subject in module, tl.apply(module, "canonicalize"):
        with pytest.raises(tl.RunError, match="witness that is false"):
            tl.run(subject, True, backend=backend)


LIBRARY = """module attributes {shape.lib = [@library]} {
  shape.function_library @library {
    func @same(%x: !shape.value_shape) -> !shape.shape {
      %s = shape_of %x : !shape.value_shape -> !shape.shape
      return %s : !shape.shape
    }
  } mapping {my.relu = @same}
}"""


def test_a_library_maps_ops_to_shape_functions():
    module = tl.parse(LIBRARY)
    assert_round_trips(module)
    assert {name: each.function.symbol for name, each in shape_functions(module).items()} == {"my.relu": "same"}


@pytest.mark.parametrize(
    ("names", "message"),
    [("@libary", "Did you mean '@library'"), ("[@library, @library]", "more than one"), ('["x"]', "needs symbols")],
)
def test_a_module_names_only_libraries_that_it_has(names, message):
    with pytest.raises(tl.VerifyError, match=message):
        tl.parse(LIBRARY.replace("[@library]", names))


def test_the_builder_infers_a_type_that_can_hold_errors_only_where_needed():
    def body(x, s):
        plain = builder.shape.shape_of(x)
        joint = builder.shape.broadcast(plain, s)
        return plain, joint, builder.shape.rank(plain), builder.shape.rank(joint)

    builder = tl.ir.Builder()
    made = builder.function("main", ["tensor<?x3xf32>", "!shape.shape"], body)
    assert " ".join(map(str, made["function_type"].results)) == "tensor<2xindex> !shape.shape index !shape.size"
    assert tl.run(builder.module(), np.zeros((1, 3)), (5, 1), backend="reference")[1:] == ((5, 3), 2, 2)


def test_a_tensor_without_contents_still_has_a_shape():
    body = """%x = tensor.empty(%n) : tensor<?x3xf32>
      %s = shape.shape_of %x : tensor<?x3xf32> -> !S
      %last = shape.dim %x, %n : tensor<?x3xf32>, index -> index
      return %s, %last : !S, index"""
    assert tl.run(function("%n: index", "!S, index", body), 1, backend="reference") == ((1, 3), 3)


@pytest.mark.parametrize(("name", "oracle"), [("add", int.__add__), ("mul", int.__mul__)])
def test_arithmetic_on_indices_is_exact_or_undefined(name, oracle):
    module = binary(name, "index", "index")
    for a, b in itertools.product([0, 1, -1, 3, 2**31, 2**32, -(2**32), 2**62, -(2**62), 2**63 - 1], repeat=2):
        if abs(oracle(a, b)) < 2**63:
            assert tl.run(module, a, b, backend="reference") == oracle(a, b)
        else:
            with pytest.raises(tl.RunError, match="overflows"):
                tl.run(module, a, b, backend="reference")


@on_both
@pytest.mark.parametrize(
    ("number", "result", "body", "message"),
    [
        (2**62, "!Z", "%r = shape.add %n, %n : index, index -> !Z", "overflows"),
        (2**32, "!Z", "%r = shape.mul %n, %n : index, index -> !Z", "overflows"),
        (
            2**32,
            "!Z",
            "%s = shape.from_extents %n, %n : index, index %r = shape.num_elements %s : !S -> !Z",
            "overflows",
        ),
        (-3, "!S", "%r = shape.from_extents %n : index", "negative extent"),
    ],
)
def test_a_size_out_of_range_is_an_error_and_is_not_folded(backend, number, result, body, message):
    body += f"\nreturn %r : {result}"
    constant = function("", result, f"%n = arith.constant {number} : index\n{body}")
    for module, *args in [function("%n: index", result, body), np.int64(number)], [tl.apply(constant, "canonicalize")]:
        with pytest.raises(tl.RunError, match=f"returns an error: .*{message}"):
            tl.run(module, *args, backend=backend)
