"""The affine dialect: its text, its checks, its meanings and its building helpers."""

import jax
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_text, mlir_opt, observe
from support.affine_programs import ARITHMETIC, PROGRAMS

import tensorlab as tl


def in_loop(body):
    return f"""func.func @f(%a: memref<?xf32>, %n: index) {{ affine.for %i = 0 to 4 {{
      {body}
    }} return }}"""


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_round_trip_in_custom_form(name):
    module = tl.parse(PROGRAMS[name][0])
    assert_round_trips(module)
    assert '"affine.' not in str(module)


@pytest.mark.tool
@pytest.mark.parametrize("name", PROGRAMS)
def test_mlir_reads_our_text_as_we_do(name):
    text = PROGRAMS[name][0]
    assert mlir_opt(str(tl.parse(text))) == mlir_opt(text)
    assert_text(tl.parse(text), mlir_opt(text))


def test_an_operand_that_a_subscript_drops_survives_printing():
    assert_round_trips(tl.parse(in_loop("%x = affine.load %a[%i - %i] : memref<?xf32>")))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_compute_what_python_does(name, backend):
    text, model, cases = PROGRAMS[name]
    module = tl.parse(text)
    for args in cases:
        for got, want in zip(observe(module, *args, backend=backend), model(*args), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-6)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("kind", "type", "answers"),
    [
        ("maxs", "si8", (-128, 5)),
        ("mins", "si8", (127, -56)),
        ("maxu", "ui8", (0, 200)),
        ("minu", "ui8", (255, 3)),
        ("ori", "i8", (0, -49)),
        ("muli", "i8", (1, -72)),
    ],
)
def test_integer_reductions_start_from_their_identities(kind, type, answers, backend):
    module = tl.parse(f"""func.func @f(%a: memref<3x{type}>, %n: index) -> {type} {{
      %r = affine.parallel (%i) = (0) to (%n) reduce ("{kind}") -> {type} {{
        %x = affine.load %a[%i] : memref<3x{type}>
        affine.yield %x : {type}
      }}
      return %r : {type}
    }}""")
    a = np.array([3, 200, 5]).astype(np.uint8 if type == "ui8" else np.int8)
    assert tuple(tl.run(module, a, n, backend=backend) for n in (0, 3)) == answers


@pytest.mark.parametrize("divisor", [0, -2])
def test_a_divisor_must_be_positive(divisor):
    with pytest.raises(tl.RunError, match="divisor must be positive") as caught:
        tl.run(tl.parse(ARITHMETIC), 5, divisor, backend="reference")
    assert caught.value.location.line == 3


def test_an_access_out_of_bounds_is_reported_at_its_line():
    module = tl.parse(in_loop("%x = affine.load %a[%i - 1] : memref<?xf32>"))
    with pytest.raises(tl.RunError, match="out of bounds") as caught:
        tl.run(module, np.zeros(4, np.float32), 0, backend="reference")
    assert caught.value.location.line == 2


def test_a_loop_with_known_bounds_is_differentiable():
    module = tl.parse("""func.func @power(%x: f32) -> f32 {
      %r = affine.for %i = 0 to min affine_map<() -> (6, 9)>() step 2 iter_args(%p = %x) -> f32 {
        %q = arith.mulf %p, %x : f32
        affine.yield %q : f32
      }
      return %r : f32
    }""")
    assert jax.grad(tl.to_jax(module))(np.float32(2)) == 4 * 2**3


SIZE = "%c = arith.constant 0 : index %v = memref.dim %b, %c : memref<?xf32>"
ROLES = {
    "%v = arith.constant 1 : index": "symbol",
    "%v = arith.muli %n, %n : index": "symbol",
    "%v = affine.apply affine_map<(x) -> (x + 1)>(%n)": "symbol",
    "%v = affine.min affine_map<(x)[n] -> (x mod n, 4)>(%n)[%n]": "symbol",
    SIZE.replace("%b", "%a"): "symbol",
    f"%b = memref.alloc(%n) : memref<?xf32> {SIZE}": "symbol",
    "%v = affine.apply affine_map<(x) -> (x + 1)>(%i)": "dimension",
    f"%b = memref.alloc(%i) : memref<?xf32> {SIZE}": None,
    "%v = arith.addi %i, %i : index": None,
    "%v = arith.divsi %n, %n : index": None,
    "%v = affine.min affine_map<(x) -> (x, 4)>(%i)": None,
    "%c = arith.addi %i, %i : index %v = affine.apply affine_map<(x) -> (x)>(%c)": None,
}
USES = {
    "%x = affine.load %a[%v] : memref<?xf32>": ("symbol", "dimension"),
    "affine.for %j = 0 to %v {}": ("symbol",),
    "%x = affine.apply affine_map<()[n] -> (n)>()[%v]": ("symbol", None),
}
ROLE_CASES = [(in_loop(f"{made} {use}"), role in USES[use]) for made, role in ROLES.items() for use in USES]


@pytest.mark.parametrize(("text", "is_valid"), ROLE_CASES)
def test_only_some_values_are_dimensions_or_symbols(text, is_valid):
    if is_valid:
        assert_round_trips(tl.parse(text))
    else:
        with pytest.raises(tl.VerifyError, match="cannot use %v as a"):
            tl.parse(text)


@pytest.mark.tool
def test_mlir_gives_values_the_same_roles():
    marked = [text if ok else text.replace("\n    }", " // expected-error {{as a}}\n}") for text, ok in ROLE_CASES]
    printed = mlir_opt("\n// -----\n".join(marked), "--split-input-file", "--verify-diagnostics")
    assert printed.count('"func.func"') == sum(is_valid for _, is_valid in ROLE_CASES)


def test_a_long_chain_of_dimensions_verifies():
    links = [f"%v{k + 1} = affine.apply affine_map<(x) -> (x + 1)>(%v{k})" for k in range(6000)]
    text = in_loop("\n".join([*links, "%x = affine.load %a[%v6000] : memref<?xf32>"])).replace("%i ", "%v0 ")
    assert len(list(tl.parse(text).walk())) == 6005


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("affine.for %j = 0 to 4 step 0 {}", "positive step"),
        ("affine.for %j = affine_map<() -> (0, 1)>() to 4 {}", "needs 'max'"),
        ("affine.for %j = 0 to min affine_map<() -> ()>() {}", "at least one result"),
        ("affine.for %j = 0 to affine_map<(x) -> (x)>()[%n] {}", "expected 1 dimension and 0 symbols"),
        ("%r = affine.for %j = 0 to 4 iter_args(%c = %n) -> index {}", "to yield"),
        ("%x = affine.load %a[%i, %i] : memref<?xf32>", "needs 1 subscript"),
        ("%x = affine.load %a[%i * %i] : memref<?xf32>", "not affine"),
        ("affine.store %n, %a[%i] : memref<?xf32>", "f32"),
        ("%x = affine.apply affine_map<(x) -> (x, x)>(%i)", "one result"),
        ("%x = affine.min affine_map<(x) -> (x)>()", "needs 1 operand"),
        ("affine.if affine_map<() -> (0)>() {}", "expected an integer set"),
        ("%r = affine.if affine_set<() : ()>() -> index { affine.yield %n : index }", "else region"),
        ("affine.parallel (%j) = (0, 0) to (4) {}", "2 lower bounds"),
        ("affine.parallel (%j) = (max()) to (4) {}", "at least one expression"),
        ("affine.parallel (%j) = (0) to (4) step (0) {}", "positive steps"),
        ('%r = affine.parallel () = () to () reduce ("addf") -> index { affine.yield %n : index }', "cannot reduce"),
    ],
)
def test_mistakes_are_refused_at_their_line(body, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(in_loop(body))
    assert caught.value.location.line == 2
