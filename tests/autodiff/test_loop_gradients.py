import jax
import numpy as np
import pytest
from support import assert_round_trips
from support.gradient_programs import TAPES, assert_gradients, random_kernel
from support.python_programs import define

import tensorlab as tl
from tensorlab import loops
from tensorlab.dialects._scalars import table
from tensorlab.dialects._scalars.row import FLAT

BACKENDS = ("reference", "jax", "native")
X, W = np.random.default_rng(0).uniform(0.2, 0.9, (2, 5))
ROWS = np.array([0, 2, 2, 5])

RECURRENCE = define("""
def recurrence(x, w):
    h = np.ones(x.shape[0])
    for t in range(8):
        for i in range(x.shape[0]):
            h[i] = math.tanh(h[i] * w[i] + h[i - 1] * x[i])
    return h
""")
ROW_SOFTMAX = define("""
def row_softmax(x, w, rows):
    y = np.zeros(3, x.dtype)
    for i in range(3):
        top = -1e30
        for k in range(rows[i], rows[i + 1]):
            top = max(top, x[k])
        for k in range(rows[i], rows[i + 1]):
            y[i] += math.exp(x[k] - top) * w[k]
    return y
""")


def listing(module):
    return repr(loops.read(module.ops[-1]))


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 6, 7, 8, 10, 11, 29])
def test_random_kernels_have_the_slopes_of_plain_python(seed):
    function, _, args, wrt = random_kernel(seed, 2 + seed % 2)
    assert_gradients(function, args, wrt)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 112))
def test_gradients_of_random_kernels_run_compiled(seed):
    function, _, args, wrt = random_kernel(seed, 2)
    assert_gradients(function, args, wrt, tapes=[TAPES[seed % 3]], backends=BACKENDS[1:])


SLOPED = [row for row in table.ROWS if (row.derivative or row.choice) not in (None, FLAT) and row.name != "select"]


@pytest.mark.parametrize("name", [op for row in SLOPED for op in row.ops.split() if op.startswith(("arith.", "math."))])
def test_each_op_has_its_slope(name):
    count = {"math.fma": 3, "math.clampf": 3}.get(name) or len(tl.ops()[name].operands)
    kinds = ["f64", "i32"] if name == "math.fpowi" else ["f32" if name == "arith.extf" else "f64"] * count
    result = "f32" if name == "arith.truncf" else "f64"
    values = ", ".join(f"%x{at}" for at in range(count))
    parameters = ", ".join(f"%x{at}: {kind}" for at, kind in enumerate(kinds))
    module = tl.parse(f"""func.func @main({parameters}) -> {result} {{
      %r = "{name}"({values}) : ({", ".join(kinds)}) -> {result}
      return %r : {result}
    }}""")
    args = [1.7 if name == "math.acosh" else 0.7, 3 if name == "math.fpowi" else -0.4 if "sign" in name else 0.4, 0.9]
    for at in (at for at, kind in enumerate(kinds) if kind[0] == "f"):
        moved = ([x + step * (n == at) if n == at else x for n, x in enumerate(args[:count])] for step in (1e-3, -1e-3))
        up, down = (float(tl.run(module, *each, backend="reference")) for each in moved)
        found = tl.run(tl.grad(module, wrt=at), *args[:count], 2.0, backend="reference")
        assert found == pytest.approx((up - down) / 1e-3, rel=1e-3, abs=1e-9)


def test_the_tape_modes_trade_memory_for_recomputation():
    attention = define("""
    def attention(x):
        y = np.zeros(32)
        for i in range(32):
            s = np.zeros(4)
            for j in range(4):
                s[j] = x[i] * x[j]
            for j in range(4):
                s[j] = math.exp(s[j])
            for j in range(4):
                y[i] += s[j] * x[j]
        return y
    """)
    sizes = {}
    for function, args in (attention, [np.ones(32)]), (RECURRENCE, [X, W]):
        module = tl.from_python(function, *args)
        sizes[function] = {tape: tl.tape(tl.grad(module, wrt=0, tape=tape)).bytes for tape in TAPES}
    assert sizes[attention] == {"all": 2 * 32 * 4 * 8, "auto": 4 * 8, "none": 4 * 8}
    assert sizes[RECURRENCE] == {"all": 8 * 5 * 8, "auto": 9 * 5 * 8, "none": 2 * 5 * 8}


def test_a_tape_shows_its_arrays_and_symbolic_sizes():
    module = tl.from_python(RECURRENCE, "memref<?xf64>", "memref<?xf64>")
    report = tl.tape(tl.grad(module, wrt=0, tape="all"))
    assert report.bytes is None
    assert all("f64[8, x.shape[0]]" in text for text in report._repr_mimebundle_().values())
    assert_gradients(RECURRENCE, (X, W), (0, 1), module=module, tapes=["auto"], backends=BACKENDS)
    with pytest.raises(tl.Error, match=r"a module that tl\.grad made"):
        tl.tape(module)


def test_a_gradient_parses_back_and_can_be_scheduled():
    gradient = tl.grad(tl.from_python(ROW_SOFTMAX, X, W, ROWS), wrt=(0, 1))
    assert_round_trips(gradient)
    args = X, W, ROWS, np.ones(3)
    scheduled = tl.run(tl.Schedule(gradient).auto().module, *args, backend="native")
    np.testing.assert_allclose(scheduled, tl.run(gradient, *args, backend="reference"))


def test_rows_keep_their_order_and_need_no_tape():
    gradient = tl.grad(tl.from_python(ROW_SOFTMAX, X, W, ROWS), wrt=1)
    assert tl.tape(gradient).bytes == 0
    assert "dw[wrap(k, 5)] += dy[i] * exp(x[wrap(k, 5)] - top)" in listing(gradient)
    assert "dx" not in listing(gradient) and "leader" not in listing(gradient)
    assert_gradients(ROW_SOFTMAX, (X, W, ROWS), (0, 1))


def test_a_product_over_rows_is_taped_within_the_array_that_it_walks():
    function = define("""
    def products(x, rows):
        y = np.ones(3)
        for i in range(3):
            for k in range(rows[i], rows[i + 1]):
                y[i] *= x[k]
        return y
    """)
    x = X * [1, 1, 0, 1, 1]
    assert tl.tape(tl.grad(tl.from_python(function, x, ROWS), wrt=0)).bytes == 2 * x.nbytes
    assert_gradients(function, (x, ROWS), (0,), tapes=["auto"], backends=BACKENDS)


def test_the_side_that_is_not_taken_leaves_no_nan():
    function = define("""
    def roots(x):
        y = np.zeros(3)
        for i in range(3):
            y[i] = math.sqrt(x[i]) if x[i] > 0 else 2 * x[i]
        return y
    """)
    x = np.array([4.0, 0.0, -1.0])
    gradient = tl.grad(tl.from_python(function, x), wrt=0)
    for backend in BACKENDS:
        assert list(tl.run(gradient, x, np.ones(3), backend=backend)) == [0.25, 2, 2]


def test_a_scatter_that_a_loop_repeats_is_summed_first():
    function = define("""
    def corners(x, at):
        y = np.zeros(9)
        for pixel in range(9):
            for e in range(3):
                if at[e] < 5:
                    y[pixel] += math.sin(pixel * x[at[e]])
        return y
    """)
    args = X, np.array([3, 99, 3])
    assert "dx_sum[e] +=" in listing(tl.grad(tl.from_python(function, *args), wrt=0))
    assert_gradients(function, args, (0,))


def test_a_sigmoid_has_a_slope_where_its_power_overflows():
    x = np.float32([-100, 0, 20, 200])
    gradient = tl.grad(tl.from_python(define("def f(x): return 1 / (1 + np.exp(-x))"), x), wrt=0)
    found = tl.run(gradient, x, np.ones(4, np.float32), backend="reference")
    np.testing.assert_allclose(found, [0, 0.25, np.exp(-20), 0], 1e-6, 1e-30)


def test_the_first_of_equal_values_wins_a_max():
    function = define("""
    def greatest(x, top):
        for i in range(3):
            top = max(top, x[i])
        return top
    """)
    x = np.array([1.0, 2.0, 2.0])
    gradient = tl.grad(tl.from_python(function, x, 0.0), wrt=(0, 1))
    for top, wanted in (0.0, [0, 1, 0, 0]), (2.0, [0, 0, 0, 1]):
        assert list(np.append(*tl.run(gradient, x, top, 1.0, backend="reference"))) == wanted


def test_a_function_without_results_takes_cotangents_for_what_it_writes():
    function = define("""
    def scale(x, factor):
        for i in range(1, x.shape[0]):
            x[i] *= x[i - 1] * factor
    """)
    module, x = tl.from_python(function, "memref<?xf64>", 1.0), np.array([2.0, 3.0])
    dx, dfactor = tl.run(tl.grad(module, wrt=(0, 1)), x, 5.0, np.array([1.0, 10.0]), backend="reference")
    assert (list(dx), dfactor, list(x)) == ([151, 100], 60, [2, 3])
    with pytest.raises(tl.RunError, match="cotangent 0 must have the shape of its output"):
        tl.run(tl.grad(module, wrt=0), x, 5.0, np.ones(3), backend="reference")


def test_whole_array_code_is_lowered_first():
    function = define("""
    def layer(a, x):
        t = np.tanh(a @ x)
        return t * t.sum() + np.maximum(t, 0.8).max()
    """)
    assert_gradients(function, (np.stack([X, W]), X), (0, 1))


def test_a_gradient_has_a_gradient():
    first = tl.grad(tl.from_python(RECURRENCE, X, W), wrt=0)

    def function(*args):
        return tl.run(first, *args, backend="native")

    assert_gradients(function, (X, W, X), (0, 1, 2), module=first, tapes=["auto"])


def test_a_while_loop_is_refused_only_if_gradient_passes_through_it():
    function = define("""
    def halve(x, w):
        n = 0
        while x[0] > 0.1:
            x[0] /= 2
            n += 1
        return x[0] * w[n]
    """)
    assert_gradients(function, (X, W), (1,))
    with pytest.raises(tl.UnsupportedError, match="'while' loop") as raised:
        tl.grad(tl.from_python(function, X, W), wrt=0)
    assert raised.value.location.line == 3


def test_an_op_without_a_derivative_is_refused_at_its_line():
    module = tl.parse("""func.func @main(%x: f32) -> f32 {
      %y = loop.intrinsic "gamma(%)"(%x) : (f32) -> f32
      return %y : f32
    }""")
    with pytest.raises(tl.UnsupportedError, match="has no derivative") as raised:
        tl.grad(module, wrt=0)
    assert raised.value.location.line == 2


def test_a_rule_that_only_jax_knows_is_not_lost():
    native = tl.to_jax(tl.from_jax(lambda x: x * jax.lax.stop_gradient(x), np.float32(1)), backend="native")
    with pytest.raises(tl.UnsupportedError, match="only JAX knows"):
        jax.grad(native)(np.float32(1))


@pytest.mark.parametrize("wide", [False, True])
def test_jax_differentiates_native_code_as_it_does_its_own(wide):
    function = define("""
    def update(x, w, n):
        total = 0.0
        for i in range(4):
            x[i] = math.sin(x[i] * w[i] + x[i + 1])
            total += x[i]
        return total, n + 1
    """)
    args = X.astype(float if wide else np.float32), W.astype(float if wide else np.float32), np.int32(1)
    module = tl.from_python(function, *args)

    def gradient(backend):
        def loss(*args):
            total, _, x = tl.to_jax(module, backend=backend)(*args)
            return total * x.sum()

        return jax.jit(jax.value_and_grad(loss, (0, 1)))(*args)

    with jax.enable_x64(wide):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5), gradient("native"), gradient("jax"))


@pytest.mark.usefixtures("quick_compiles")
@pytest.mark.parametrize(
    "transform",
    [jax.grad, jax.jacfwd, lambda f: jax.jit(jax.hessian(f)), lambda f: jax.grad(lambda x: jax.vmap(f)(x[None])[0])],
    ids=["reverse", "forward", "hessian", "batched"],
)
def test_jax_differentiates_a_loop_of_unknown_length(transform):
    power = define("""
    def power(x, n):
        h = x[0]
        for t in range(n):
            h = h * x[1] + x[0]
        return h
    """)
    x, n = np.float32([0.3, 0.8]), np.int32(3)
    function = tl.to_jax(tl.from_python(power, x, n))
    np.testing.assert_allclose(transform(lambda x: function(x, n))(x), transform(lambda x: power(x, 3))(x), 1e-5)


@pytest.mark.usefixtures("quick_compiles")
def test_jax_differentiates_products_at_indirect_and_strided_subscripts():
    products = define("""
    def products(x, at):
        y = np.ones(4, x.dtype)
        for i in range(4):
            y[at[i]] *= x[i]
        for i in range(0, 4, 2):
            y[i] *= x[i]
        return y
    """)
    x, at = np.float32([2, 0, 3, 5]), np.int32([0, 0, 3, 3])
    function = tl.to_jax(tl.from_python(products, x, at))
    assert list(jax.grad(lambda x: function(x, at).sum())(x)) == [0, 4, 6, 3]


def test_the_native_gradient_of_a_scheduled_program_composes_with_vmap():
    x, w, rows = X.astype(np.float32), W.astype(np.float32), ROWS.astype(np.int32)
    module = tl.from_python(ROW_SOFTMAX, x, w, rows)
    native = tl.to_jax(tl.Schedule(module).parallelize("i").module, backend="native")
    found = jax.vmap(jax.grad(lambda x: native(x, w, rows).sum()))(np.stack([x, w]))
    wanted = [tl.run(tl.grad(module, wrt=0), each, w, rows, np.ones(3, "f"), backend="reference") for each in (x, w)]
    np.testing.assert_allclose(found, wanted, 1e-5, 1e-6)


UNUSED = {
    "variable": "for i in range(3):\n  t = np.sqrt(x[i])\n  if x[i] > 0:\n   y[i] = t\n   y[i] += t * t - x[i]",
    "array": "t = np.sqrt(x)\n for i in range(3):\n  if x[i] > 0:\n   y[i] = t[i]",
    "chain": "t = np.sqrt(x)\n u = 2 * t\n y[:] = np.where(x > 0, u - t, 0)",
    "overwritten": "y[:] = np.sqrt(x)\n for i in range(3):\n  if x[i] <= 0:\n   y[i] = 0",
    "skipped": "t = np.sqrt(x)\n y[2] = t[2]",
}


@pytest.mark.parametrize("code", UNUSED.values(), ids=UNUSED)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_value_that_goes_unused_adds_nothing_whatever_its_slope(code, backend):
    x = np.array([-1.0, 0, 4])
    module = tl.from_python(define(f"def f(x):\n y = np.zeros(3)\n {code}\n return y"), x)
    assert tl.run(tl.grad(module, wrt=0), x, np.ones(3), backend=backend).tolist() == [0, 0, 0.25]


def test_a_gradient_of_zero_has_its_second_derivative():
    function = define("def f(x):\n t = np.exp(x)\n return (t[0] - 1) ** 2")
    x = np.zeros(2)
    twice = tl.grad(tl.grad(tl.from_python(function, x), wrt=0), wrt=0)
    assert tl.run(twice, x, 1.0, np.ones(2), backend="reference").tolist() == [2, 0]


GATHER = """
func.func @main(%x: memref<2xT>, %w: T, %at: memref<4096xi32>) -> memref<4096xT> {
  %y = memref.alloc() : memref<4096xT>
  affine.for %i = 0 to 4096 {
    %row = affine.load %at[%i] : memref<4096xi32>
    %j = arith.index_cast %row : i32 to index
    %picked = memref.load %x[%j] : memref<2xT>
    %scaled = arith.mulf %picked, %w : T
    affine.store %scaled, %y[%i] : memref<4096xT>
  }
  return %y : memref<4096xT>
}"""


@pytest.mark.parametrize("dtype", [np.float16, jax.numpy.bfloat16])
@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_16_bit_gradients_of_a_gather_and_of_a_broadcast_do_not_stall(dtype, backend):
    x, at = np.ones(2, dtype), np.zeros(4096, np.int32)
    module = tl.parse(GATHER.replace("T", "f16" if dtype is np.float16 else "bf16"))
    dx, dw = tl.run(tl.grad(module, wrt=[0, 1]), x, x[0], at, np.ones(4096, dtype), backend=backend)
    assert [*np.float32(dx), float(dw)] == [4096, 0, 4096]


@pytest.mark.parametrize("type", ["memref<?xf32>", "memref<1000000xf32>"])
def test_the_gradient_of_a_factor_of_a_long_array_is_accurate(type):
    x, w = np.full(1_000_000, 0.1, np.float32), np.float32(1)
    module = tl.from_python(define("def f(x, w):\n return (x * w).sum()"), type, w)
    assert tl.run(tl.grad(module, wrt=1), x, w, w, backend="native") == pytest.approx(100_000, rel=1e-6)
