"""An op that has only a meaning is vectorised, compiled and differentiated by tracing that meaning."""

import math

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from support import op_names

import tensorlab as tl
from tensorlab.passes.meanings import expand_meanings

own = tl.Dialect("own")
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES |= {"i8": np.int8, "i32": np.int32, "ui8": np.uint8, "index": np.int64}
X, Y = np.array([-2.5, -1, -0.25, 0.125, 0.5, 1.5, 3, 7]), np.array([3, -2, 5, 1, -4, 2, 6, -3])


def declare(name, meaning, takes="float-like", results="r", traits="pure elementwise same_type", **rest):
    """`meaning(xp, x, y)` becomes the op `own.name`."""
    rest.setdefault("run", lambda machine, op, x, y: meaning(machine.xp, x, y))
    own.op(name, operands={"x": takes, "y": takes}, results=dict.fromkeys(results, takes), traits=traits, **rest)


SMOOTH = {
    "gelu": lambda xp, x, y: 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "softplus": lambda xp, x, y: xp.logaddexp(x, 0) + xp.log1p(xp.exp(-abs(y))),
    "huber": lambda xp, x, y: xp.where(xp.abs(x - y) <= 2.25, xp.square(x - y) / 2, 2 * abs(x - y) - 2),
    "clipped": lambda xp, x, y: xp.clip(x, -0.75, 2) * xp.maximum(y, 0) + xp.minimum(x, y).clip(max=1.25),
    "masked": lambda xp, x, y: ((x > 0) & ~(y == 1)) * x * y + xp.floor(x / 8 + 0.1) * xp.sign(y),
    "powers": lambda xp, x, y: 2**x + xp.power(abs(y), x / 4) + xp.hypot(x, y) * xp.reciprocal(x),
    "widened": lambda xp, x, y: xp.sin(x.astype(np.float32) * y).astype(x.dtype) + xp.ones_like(x) * x.dtype.type(2),
}
WHOLE = {
    "floored": lambda xp, x, y: x // y * 3 + x % y,
    "bits": lambda xp, x, y: (x << 2 | y >> 1) ^ ~x & 7,
    "ordered": lambda xp, x, y: xp.where(x < 200, xp.minimum(abs(x), y) ** 2, -y) + (x >= y),
    "halved": lambda xp, x, y: (abs(x // 4) / 2 + 0.75).astype(x.dtype),
}
for _name, _meaning in SMOOTH.items():
    declare(_name, _meaning)
for _name, _meaning in WHOLE.items():
    declare(_name, _meaning, "any")
declare("narrow", SMOOTH["gelu"], "f32", traits="pure")
declare("polar", lambda xp, x, y: (xp.sqrt(x * x + y * y), xp.arctan2(y, x)), results="rs")
declare("scaled", None, attrs={"by": "f32"}, run=lambda machine, op, x, y: x * y * op["by"])


def _root(machine, op, x, y):
    machine.fail_if(x < 0, "takes the root of {}.", x)
    return machine.xp.sqrt(x) * y


declare("root", None, run=_root)


def call(name, type, attrs=""):
    """Computes `%r` from `%x` and `%y`."""
    if name == "polar":
        return f'%p, %q = "own.polar"(%x, %y) : ({type}, {type}) -> ({type}, {type})\n%r = arith.mulf %p, %q : {type}'
    return f'%r = "own.{name}"(%x, %y) {attrs} : ({type}, {type}) -> {type}'


def in_loop(name, type="f32", attrs="", marks="", guard="arith.constant true"):
    memref = f"memref<8x{type}>"
    return tl.parse(f"""func.func @main(%xs: {memref}, %ys: {memref}) -> {memref} {{
      %out = memref.alloc() : {memref}
      affine.for %i = 0 to 8 {{
        %x = affine.load %xs[%i] : {memref}
        %y = affine.load %ys[%i] : {memref}
        affine.store %y, %out[%i] : {memref}
        %holds = {guard}
        scf.if %holds {{
          {call(name, type, attrs)}
          affine.store %r, %out[%i] : {memref}
        }}
      }} {marks}
      return %out : {memref}
    }}""")


def on_tensors(name, type="tensor<8xf32>", last="arith.negf"):
    body = f"{call(name, type)}\n%z = {last} %r : {type}" if last else call(name, type).replace("%r", "%z")
    return tl.parse(f"func.func @main(%x: {type}, %y: {type}) -> {type} {{\n{body}\nreturn %z : {type}\n}}")


def assert_close(found, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.float64(found), np.float64(expected), rtol=tolerance, atol=tolerance)


def floats(*arrays):
    return [np.float32(array) for array in arrays]


@pytest.mark.parametrize(
    ("name", "type"),
    [(name, type) for name in SMOOTH for type in ("f16", "f32", "f64")]
    + [(name, type) for name in WHOLE for type in ("i8", "i32", "index")]
    + [("floored", "ui8"), ("huber", "bf16")],
)
def test_a_traced_meaning_computes_what_numpy_does(name, type):
    x, y = ((np.int64(each * 4) if name in WHOLE else each).astype(DTYPES[type]) for each in (X, Y))
    expected = (SMOOTH | WHOLE)[name](np, x, y)
    for module in in_loop(name, type), on_tensors(name, f"tensor<?x{type}>", None):
        expanded = expand_meanings(module, lambda op: op.name.startswith("own."))
        assert f"own.{name}" not in op_names(tl.parse(str(expanded)))
        tolerance = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-6}.get(type, 1e-12)
        assert_close(tl.run(expanded, x, y, backend="reference"), expected, tolerance)


@pytest.mark.parametrize(("name", "stays"), [("gelu", True), ("narrow", False), ("polar", False), ("root", False)])
def test_an_op_is_given_tensors_only_if_it_can_take_them(name, stays):
    module, args = in_loop(name), floats(abs(X), Y)
    raised = tl.apply(module, "vectorize-loops")
    assert "affine.for" not in op_names(raised) and (f"own.{name}" in op_names(raised)) == stays
    assert_close(tl.run(raised, *args, backend="jax"), tl.run(module, *args, backend="reference"))


@pytest.mark.parametrize("name", ["softplus", "narrow", "polar", "scaled"])
def test_an_op_compiles_in_a_scheduled_loop(name):
    module = in_loop(name, attrs="{by = 1.5 : f32}" * (name == "scaled"))
    scheduled = tl.Schedule(module).vectorize("i").module
    expected = tl.run(module, *floats(X, Y), backend="reference")
    assert_close(tl.run(scheduled, *floats(X, Y), backend="native"), expected)


@pytest.mark.parametrize("name", ["huber", "polar"])
def test_an_op_on_tensors_compiles(name):
    module = on_tensors(name, "tensor<?xf32>")
    assert_close(tl.run(module, *floats(X, Y), backend="native"), tl.run(module, *floats(X, Y), backend="reference"))


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("program", [in_loop, lambda name: on_tensors(name, last=None)], ids=["loop", "tensors"])
def test_gradients_are_those_of_jax(name, program):
    x, y, g = floats(X, Y, Y + X)
    expected = jax.vjp(lambda x, y: SMOOTH[name](jnp, x, y), x, y)[1](g)
    assert_close(tl.run(tl.grad(program(name), wrt=[0, 1]), x, y, g, backend="reference"), expected, 1e-4)


@pytest.mark.parametrize("name", ["gelu", "softplus", "huber"])
@pytest.mark.parametrize("program", [in_loop, lambda name: on_tensors(name, last="nn.sin")], ids=["loop", "nn"])
def test_second_derivatives_are_those_of_jax(name, program):
    x, y, ones = floats(X, Y, np.ones(8))
    outer = (lambda r: r) if program is in_loop else jnp.sin
    slope = jax.grad(lambda x: outer(SMOOTH[name](jnp, x, y)).sum())
    second = tl.grad(tl.grad(program(name), wrt=0), wrt=0)
    assert_close(tl.run(second, x, y, ones, ones, backend="reference"), jax.grad(lambda x: slope(x).sum())(x), 1e-4)


@pytest.mark.parametrize("backend", ["jax", "native"])
def test_a_meaning_fails_only_where_it_runs(backend):
    marks = "{loop.vectorize}"
    guarded = in_loop("root", marks=marks, guard="arith.cmpf ogt, %x, %y : f32")
    x, y = floats(X, abs(Y) / 4)
    assert_close(tl.run(guarded, x, y, backend=backend), np.where(x > y, np.sqrt(abs(x)) * y, y))
    for module in in_loop("root", marks=marks), on_tensors("root"):
        with pytest.raises(tl.RunError, match=r"'own\.root' takes the root of"):
            tl.run(module, x, y, backend=backend)


UNTRACEABLE = {
    "branches on a value": lambda xp, x, y: x if x > y else y,
    "turns a value into a number": lambda xp, x, y: x.dtype.type(math.exp(x)),
    "calls xp.sinc": lambda xp, x, y: xp.sinc(x),
    "calls xp.nextafter": lambda xp, x, y: xp.nextafter(x, y),
}


@pytest.mark.parametrize("cause", UNTRACEABLE)
def test_a_meaning_that_cannot_be_traced_says_why_and_still_runs(cause):
    declare("odd", UNTRACEABLE[cause])
    module, args = in_loop("odd"), floats(X, Y)
    expected = [UNTRACEABLE[cause](np, *pair) for pair in zip(*args, strict=True)]
    assert_close(tl.run(tl.apply(module, "vectorize-loops"), *args, backend="reference"), expected)
    for attempt in (
        lambda: tl.run(module, *args, backend="native"),
        lambda: tl.grad(module, wrt=0),
        lambda: tl.run(on_tensors("odd"), *args, backend="native"),
        lambda: tl.grad(on_tensors("odd", last="nn.sin"), wrt=0),
    ):
        with pytest.raises(
            tl.UnsupportedError, match=f"'own.odd' has a meaning that cannot be traced: it {cause}"
        ) as e:
            attempt()
        assert "own.odd" in e.value.location.quote()


def test_an_op_that_needs_no_gradient_need_not_be_traceable():
    declare("odd", UNTRACEABLE["branches on a value"])
    module = tl.parse("""func.func @main(%w: f32, %x: f32, %y: f32) -> f32 {
      %r = "own.odd"(%x, %y) : (f32, f32) -> f32
      %z = arith.mulf %w, %r : f32
      return %z : f32
    }""")
    assert tl.run(tl.grad(module, wrt=0), 1.0, 2.0, 3.0, 1.0, backend="reference") == 3


@pytest.mark.parametrize("last", ["nn.sin", "stablehlo.sine"])
def test_an_operand_without_dimensions_gets_the_sum_of_its_gradients(last):
    parts = {"operands": {"a": "tensor", "x": "tensor"}, "results": {"r": "tensor"}}
    own.op("slope", **parts, traits="pure elementwise", run=lambda m, op, a, x: m.xp.select([x < 0], [a * x], x))
    module = tl.parse(f"""func.func @main(%a: tensor<f32>, %x: tensor<8xf32>) -> tensor<8xf32> {{
      %r = "own.slope"(%a, %x) : (tensor<f32>, tensor<8xf32>) -> tensor<8xf32>
      %z = {last} %r : tensor<8xf32>
      return %z : tensor<8xf32>
    }}""")
    found = tl.run(tl.grad(module, wrt=0), *floats(0.5, X, np.ones(8)), backend="reference")
    assert_close(found, (np.cos(X / 2) * X)[X < 0].sum())


def test_the_gradient_of_a_length_holds_where_its_sides_are_equal():
    declare("length", lambda xp, x, y: xp.hypot(x, y))
    found = tl.run(tl.grad(in_loop("length"), wrt=[0, 1]), *floats(X, -X, np.ones(8)), backend="reference")
    assert_close(found, [np.sign(X) / math.sqrt(2), -np.sign(X) / math.sqrt(2)])


def test_a_scalar_type_converts_and_names_a_dtype():
    declare("coarse", lambda xp, x, y: (xp.float16(x / 3) * y.astype(xp.float16)).astype(x.dtype) + xp.float32(2))
    module, args = in_loop("coarse"), floats(X, Y)
    assert_close(tl.run(module, *args, backend="native"), tl.run(module, *args, backend="reference"))


def test_what_numpy_lacks_is_there_for_every_engine():
    declare("normal", lambda xp, x, y: xp.erf(x) * xp.rsqrt(xp.abs(y)))
    module, scale = on_tensors("normal", last=None), abs(Y) ** -0.5
    for backend in "reference", "jax", "native":
        assert_close(tl.run(module, *floats(X, Y), backend=backend), [*map(math.erf, X)] * scale)
    slopes = tl.run(tl.grad(module, wrt=0), *floats(X, Y, np.ones(8)), backend="reference")
    assert_close(slopes, 2 / math.sqrt(math.pi) * np.exp(-X * X) * scale)
    constant = tl.parse(f"""func.func @main() -> f32 {{
      %x = arith.constant 9.0 : f32
      %y = arith.constant 4.0 : f32
      {call("normal", "f32")}
      return %r : f32
    }}""")
    assert tl.apply(constant, "canonicalize")["main"].body.ops[0]["value"] == 0.5


def test_a_meaning_may_round_to_decimals():
    declare("cents", lambda xp, x, y: xp.round(x / y, 2))
    assert_close(tl.run(in_loop("cents"), *floats(X, Y), backend="native"), np.round(np.divide(*floats(X, Y)), 2))


def test_a_forgotten_trait_is_named():
    declare("vague", lambda xp, x, y: x * y, traits="pure")
    with pytest.raises(tl.UnsupportedError, match="lacks the traits 'pure elementwise'"):
        tl.run(on_tensors("vague"), *floats(X, Y), backend="native")
