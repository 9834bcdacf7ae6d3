"""Programs that are too large to expand are proved from the places in which they differ."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import kit  # noqa: F401

import tensorlab as tl
from tensorlab.checking.observation import Subject
from tensorlab.checking.proofs.cutting import count_of_cuts, holds_for_any_size
from tensorlab.checking.proofs.solving.solver import Solver

RSQRT = tl.rule("stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))")
CAUSAL = np.tri(6, dtype=bool)


def cuts(a, b, is_strict=False):
    return count_of_cuts(Subject(a, None), Subject(b, None), is_strict)


def traced(*functions, shape=(6, 6)):
    """Each between the same two layers."""
    x = np.ones(shape, np.float32)
    return [tl.from_jax(lambda x, w, f=f: jnp.sin(f(x @ w, w)), x, x) for f in functions]


def layers(x, weights):
    for w in weights:
        h = x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)
        x = x + jax.nn.softmax(h @ w @ h.T / 96) @ h
    return x


def naive_softmax(x):
    return jnp.exp(x) / jnp.exp(x).sum(1, keepdims=True)


def by_columns(s):
    """The denominator of a softmax, as flash attention finds it."""
    top, total = s[:, 0], 1
    for column in s.T[1:]:
        here = column - 0
        top, total = (
            jnp.maximum(top, here),
            total * jnp.exp(top - jnp.maximum(top, here)) + jnp.exp(here - jnp.maximum(top, here)),
        )
    return total


def in_one_go(s):
    return jnp.exp(s - s.max(1, keepdims=True)).sum(1)


def spread(x):
    return jnp.sqrt(x.var(0) + 1e-5)


def causal(x):
    return jax.nn.softmax(jnp.where(CAUSAL, x, -np.inf))


def log_relu(x):
    return jnp.log(jax.nn.relu(x + 90))


def crossed(x, w):
    """Each row is divided by the sums of the other rows, which may be zero."""
    return (e := jnp.exp(jnp.where(w > -50, x, -np.inf))) / e.sum(1)


@pytest.mark.slow
def test_a_model_is_proved_from_the_places_that_a_rule_changed():
    m = tl.from_jax(layers, np.ones((32, 96), np.float32), np.ones((3, 96, 96), np.float32))
    verdict = tl.prove(m, tl.apply(m, [RSQRT]))
    assert verdict.status == "proved"
    assert "the same but for 3 places" in verdict.reason
    assert cuts(m, tl.apply(m, [tl.rule("stablehlo.sqrt(x) -> x")])) is None


def test_a_small_layer_with_a_pole_needs_no_solver(monkeypatch):
    def layer(x, w, temperature):
        hidden = jnp.tanh(x @ w / temperature / 2)
        return x + hidden / jnp.sqrt((hidden * hidden).mean() + 1e-5)

    rule = tl.rule("stablehlo.divide(stablehlo.divide(x, y), z) -> stablehlo.divide(x, stablehlo.multiply(y, z))")
    m = tl.from_jax(layer, np.ones((4, 8), np.float32), np.ones((8, 8), np.float32), 1.0)
    monkeypatch.delattr(Solver, "_ask")
    assert "the same but for 2 places" in tl.prove(m, tl.apply(m, [rule, RSQRT])).reason


TRUE = {
    "softmax": (lambda x, w: naive_softmax(x), lambda x, w: jax.nn.softmax(x)),
    "scale": (lambda x, w: (x * 0.125) @ w.T, lambda x, w: (w @ x.T).T / 8),
    "variance": (lambda x, w: x.var(1), lambda x, w: (x * x).mean(1) - x.mean(1) ** 2),
    "edges": (lambda x, w: jnp.pad(x, 1) * 2, lambda x, w: jnp.pad(x + x, 1)),
    "sum of exps": (lambda x, w: x / (s := jnp.exp(w).sum(0)) + 1 / s, lambda x, w: (x + 1) / jnp.exp(w).sum(0)),
    "epsilon": (lambda x, w: x / (s := spread(x)) + w / s, lambda x, w: (x + w) / spread(x)),
    "after a mask": (lambda x, w: causal(x) @ w @ x, lambda x, w: causal(x) @ (w @ x)),
    "after a pole": (lambda x, w: jnp.log(w * w) * 2, lambda x, w: (s := jnp.log(w * w)) + s),
    "at a pole": (lambda x, w: jnp.tanh(x / w / 2), lambda x, w: jnp.tanh(x / (w * 2))),
    "sum of poles": (lambda x, w: jnp.tanh((1 / w + x) * 2 + w), lambda x, w: jnp.tanh(2 / w + (w + x + x))),
    "zero above": (lambda x, w: jnp.tanh((x - w) / w), lambda x, w: jnp.tanh(-(w - x) / w)),
    "mask": (
        lambda x, w: in_one_go(jnp.where(CAUSAL, x, -np.inf)),
        lambda x, w: by_columns(jnp.where(CAUSAL, x, -np.inf)),
    ),
}
FALSE = {
    "one element": (lambda x, w: x, lambda x, w: x.at[4, 3].mul(1.00001)),
    "rare value": (lambda x, w: x, lambda x, w: jnp.where(x == 1234.5, 0, x)),
    "domain": (lambda x, w: x, lambda x, w: x * w / w),
    "guard": (lambda x, w: jnp.where(w > -50, jnp.log(w + 50), 0), lambda x, w: (w > -50) * jnp.log(w + 50)),
    "caught NaN": (lambda x, w: jnp.where(w / w > 0, x, 0), lambda x, w: jnp.where(w * 0 + 1 > 0, x, 0)),
    "mask": (
        lambda x, w: jnp.exp(jnp.where(w > -50, x, -np.inf)),
        lambda x, w: jnp.exp(2 * (s := jnp.where(w > -50, x, -np.inf)) - s),
    ),
    "infinity": (lambda x, w: x / jnp.log(w * w), lambda x, w: x / (jnp.log(w * w) * w / w)),
    "log of zero": (lambda x, w: jnp.exp(log_relu(x)), lambda x, w: jnp.exp(2 * (s := log_relu(x)) - s)),
    "pole": (lambda x, w: jnp.tanh(1 / w), lambda x, w: jnp.tanh(2 / w - 1 / w)),
    "sum of masks": (
        lambda x, w: jnp.exp(jnp.where(w > -50, x, -np.inf) @ abs(w)),
        lambda x, w: jnp.exp(2 * (s := jnp.where(w > -50, x, -np.inf) @ abs(w)) - s),
    ),
    "other rows": (lambda x, w: jnp.tanh(crossed(x, w)), lambda x, w: jnp.tanh(2 * (s := crossed(x, w)) - s)),
    "zero below": (lambda x, w: jnp.tanh(1 / (x - w)), lambda x, w: jnp.tanh(1 / -(w - x))),
    "zero further on": (lambda x, w: jnp.tanh(1 / jnp.sin(x - w).T), lambda x, w: jnp.tanh(1 / jnp.sin(-(w - x)).T)),
    "sign of zero": (lambda x, w: jnp.copysign(x, x - w), lambda x, w: jnp.copysign(x, -(w - x))),
    "digits": (lambda x, w: x, lambda x, w: x.astype(np.float16).astype(np.float32)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUE)
def test_a_true_difference_is_proved(name):
    assert cuts(*traced(*TRUE[name]))


@pytest.mark.slow
@pytest.mark.parametrize("name", FALSE)
def test_a_fault_that_random_values_miss_is_not(name):
    assert cuts(*traced(*FALSE[name])) is None


LOOP = """
func.func @main(%a: memref<?xi32>, %n: index, %d: i32) {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : i32
  {before}
  scf.for %i = %zero to %n step %one {{
    %x = memref.load %a[%i] : memref<?xi32>
    {inside}
    memref.store %y, %a[%i] : memref<?xi32>
  }}
  return
}}"""


def loop(inside, before=""):
    return tl.parse(LOOP.format(inside=inside, before=before))


@pytest.mark.slow
def test_a_shared_mean_is_multiplied_out_only_once():
    assert cuts(*traced(*TRUE["variance"], shape=(128, 128)))


def test_a_result_that_is_a_number_where_a_leaf_is_nan_must_stay_so():
    def first(x):
        root = jnp.sqrt(x + 90)
        return root, jnp.where(root < root + 1, x, 0)

    a, b = (tl.from_jax(f, np.ones(3, np.float32)) for f in (first, lambda x: (jnp.sqrt(x + 90), x)))
    assert cuts(a, b) is None


def test_memory_is_taken_to_be_finite_only_if_no_infinity_is_stored():
    def floats(first, second):
        text = (
            f"%p = arith.{first} %x, %x : f32\n%s = arith.subf %p, %x : f32\nmemref.store %s, %a[%zero] : memref<?xf32>"
        )
        text = LOOP.format(inside=f"{text}\n{second}", before="").replace("xi32", "xf32")
        return tl.parse(text)

    same, longer = "%y = arith.negf %x : f32", "%t = arith.addf %x, %x : f32\n%y = arith.subf %x, %t : f32"
    assert [cuts(floats(op, same), floats(op, longer)) for op in ("mulf", "divf")] == [1, None]


def test_what_holds_over_the_reals_need_not_hold_bit_for_bit():
    a, b = traced(lambda x, w: x / 3, lambda x, w: x * (1 / 3))
    assert (cuts(a, b), cuts(a, b, is_strict=True)) == (1, None)


def test_a_loop_of_any_length_is_proved_from_its_body():
    double = loop("%y = arith.muli %x, %two : i32")
    assert tl.prove(double, loop("%y = arith.addi %x, %x : i32")).status == "proved"
    assert cuts(double, loop("%y = arith.addi %x, %x overflow<nsw> : i32")) is None
    assert cuts(double, loop("%y = arith.muli %x, %two : i32\nmemref.store %d, %a[%zero] : memref<?xi32>")) is None


def test_only_an_op_that_cannot_fail_may_leave_its_loop():
    for op, is_safe in ("muli", True), ("divsi", False):
        invariant, use = f"%k = arith.{op} %two, %d : i32", "%y = arith.addi %x, %k : i32"
        inside, outside = loop(f"{invariant}\n{use}"), loop(use, invariant)
        assert (cuts(inside, outside) is not None, cuts(outside, inside)) == (is_safe, 0)


def test_a_value_that_may_be_poison_must_not_get_a_new_use():
    start = "%p = arith.shli %x, %d : i32\n"
    assert (
        cuts(
            loop(f"{start}%y = arith.addi %x, %x : i32"),
            loop(f"{start}%s = arith.addi %x, %p : i32\n%t = arith.subi %x, %p : i32\n%y = arith.addi %s, %t : i32"),
        )
        is None
    )


def test_a_callee_is_compared_by_its_body():
    text = """
    func.func private @down(%n: i32) -> i32 {{
      %step = arith.constant {} : i32
      %more = arith.cmpi sgt, %n, %step : i32
      %result = scf.if %more -> i32 {{
        %less = arith.subi %n, %step : i32
        %rest = func.call @down(%less) : (i32) -> i32
        scf.yield %rest : i32
      }} else {{
        scf.yield %n : i32
      }}
      return %result : i32
    }}
    func.func @main(%n: i32) -> i32 {{
      %result = func.call @down(%n) : (i32) -> i32
      return %result : i32
    }}"""
    assert [cuts(tl.parse(text.format(700)), tl.parse(text.format(step))) for step in (700, 701)] == [0, None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "holds"),
    [
        (lambda x: (-x).T + x, lambda x: (x.T - x).T, True),
        (lambda x: (x * x)[1:].ravel(), lambda x: x[1:].ravel() ** 2, True),
        (lambda x: -jnp.concatenate([x, x * 2]), lambda x: jnp.concatenate([-x, x * -2]), True),
        (lambda x: x[::-1][:1], lambda x: x[1:], False),
        (lambda x: x.sum(0), lambda x: x[0] + x[1], False),
    ],
)
def test_only_a_proof_that_looks_at_no_size_holds_for_any(first, second, holds):
    a, b = (tl.from_jax(f, np.ones((2, 2), np.float32)) for f in (first, second))
    assert cuts(a, b)
    assert holds_for_any_size(Subject(a, None), Subject(b, None), False) == holds


def test_a_program_that_tests_for_infinities_is_proved_for_finite_inputs():
    x = np.ones((2, 3), np.float32)
    assert tl.prove(tl.from_jax(jax.nn.logsumexp, x), tl.from_jax(lambda x: jnp.log(jnp.exp(x).sum()), x))
    assert tl.prove(tl.from_jax(jnp.nan_to_num, x), tl.from_jax(lambda x: x, x)).status == "differ"


def test_a_named_weight_is_a_constant_whose_sign_is_known():
    def model(ending, variance):
        blob = (np.uint32(4).tobytes() + np.float32(variance).tobytes()).hex()
        return tl.parse(f"""
        func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
          %variance = nn.init {{data = dense_resource<variance> : tensor<2xf32>}} : tensor<2xf32>
          %scale = nn.rsqrt %variance : tensor<2xf32>
          %y = nn.mul %x, %scale : tensor<2xf32>
          {ending}
          %result = nn.exp %z : tensor<2xf32>
          return %result : tensor<2xf32>
        }}
        {{-# dialect_resources: {{ builtin: {{ variance: "0x{blob}" }} }} #-}}""")

    short = "%z = nn.mul %y, 2.0 : tensor<2xf32>"
    long = "%t = nn.mul %y, 3.0 : tensor<2xf32>\n%z = nn.sub %t, %y : tensor<2xf32>"
    assert cuts(model(short, [1, 2]), model(long, [1, 2])) == 1
    assert cuts(model(short, [1, 0]), model(long, [1, 0])) is None
    assert cuts(model(short, [1, 2]), model(short, [1, 2.00001])) is None


def test_an_op_that_has_only_a_jax_rule_is_proved_from_that():
    sine = tl.parse("""
    func.func @main(%x: tensor<200x200xf32>) -> tensor<200x200xf32> {
      %y = stablehlo.sine %x : tensor<200x200xf32>
      return %y : tensor<200x200xf32>
    }""")
    assert tl.prove(sine, tl.apply(sine, tl.rule("stablehlo.sine(x) -> kit.sin(x)"))).status == "proved"
