"""The `jax` backend among JAX's own transformations."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import Future, wait
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.kit import main

import tensorlab as tl
from tensorlab.backends.jax import chains, stopping

pytestmark = pytest.mark.usefixtures("xla_only")

# sin(x)**3, by way of memory, a loop over an `index` and a branch.
CUBE = """
%m = kit.alloc : () -> memref<1xT>
%one = arith.constant 1.0 : T
%s = kit.sin %x : (T) -> T
kit.store %one, %m, %c0 : (T, memref<1xT>, index) -> ()
scf.for %i = %c0 to %c4 step %c1 {
  %go = arith.cmpi ne, %i, %c2 : index
  scf.if %go {
    %old = kit.load %m, %c0 : (memref<1xT>, index) -> T
    %new = arith.mulf %old, %s : T
    kit.store %new, %m, %c0 : (T, memref<1xT>, index) -> ()
  }
}
%r = kit.load %m, %c0 : (memref<1xT>, index) -> T
return %r : T
"""

TRANSFORMS = {
    "jit": jax.jit,
    "grad": jax.grad,
    "jit of grad": lambda f: jax.jit(jax.grad(f)),
    "jvp": lambda f: lambda x: jax.jvp(f, (x,), (x,)),
    "vmap of grad": lambda f: lambda x: jax.vmap(jax.grad(f))(jnp.stack([x, 2 * x])),
    "hessian": lambda f: jax.jit(jax.hessian(f)),
    "export": lambda f: lambda x: jax.export.export(jax.jit(f))(x).call(x),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_program_with_64_bits_inside_composes_without_the_global_setting(name):
    body = f"%x = arith.extf %narrow : f32 to f64 {CUBE}".replace("return %r : T", "").replace("T", "f64")
    module = main("(%narrow: f32) -> f32", f"{body} %y = arith.truncf %r : f64 to f32 return %y : f32")
    transform, x = TRANSFORMS[name], jnp.float32(0.7)
    np.testing.assert_allclose(transform(tl.to_jax(module))(x), transform(lambda x: jnp.sin(x) ** 3)(x), rtol=1e-5)
    assert not jax.enable_x64.value


def test_gradients_of_wide_arguments_have_all_their_digits():
    function = tl.to_jax(main("(%x: f64) -> f64", CUBE.replace("T", "f64")))
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.grad(function)(0.7), 3 * np.sin(0.7) ** 2 * np.cos(0.7), rtol=1e-14)
    with pytest.raises(tl.RunError, match=r"traced float32.*enable_x64"):
        jax.jit(function)(np.float64(0.7))


def test_wide_programs_differentiate_with_unused_and_integer_values_and_print_once(capsys):
    body = """
    kit.print %c7 : (index) -> ()
    %z = arith.mulf %x, %x : f32
    %k = arith.fptosi %y : f32 to i32
    return %z, %k, %y, %f1 : f32, i32, f32, f32
    """
    function = tl.to_jax(main("(%x: f32, %y: f32, %n: i32) -> (f32, i32, f32, f32)", body))
    assert jax.grad(lambda x, y: function(x, y, 1)[0], (0, 1))(3.0, 4.0) == (6, 0)
    jax.effects_barrier()
    assert capsys.readouterr().out == "7\n"


def test_a_narrow_program_is_plain_jax_and_splats_are_broadcasts():
    type = "tensor<1000x1000xf32>"
    body = f"%a = arith.constant dense<1.5> : {type} %b = arith.addf %a, %a : {type} return %b, %a : {type}, {type}"
    function = tl.to_jax(main(f"() -> ({type}, {type})", body))
    assert "tensorlab" not in str(jax.make_jaxpr(function)())
    text = jax.jit(function).lower().as_text()
    assert "broadcast_in_dim" in text and len(text) < 3000


def test_wide_programs_may_hold_large_constants():
    values = np.linspace(0, 1, 2000)
    body = f"""
    %a = arith.constant dense<"0x{values.tobytes().hex()}"> : tensor<2000xf64>
    %w = arith.extf %x : tensor<2000xf32> to tensor<2000xf64>
    %p = arith.mulf %a, %w : tensor<2000xf64>
    %r = arith.truncf %p : tensor<2000xf64> to tensor<2000xf32>
    return %r : tensor<2000xf32>
    """
    function = tl.to_jax(main("(%x: tensor<2000xf32>) -> tensor<2000xf32>", body))
    np.testing.assert_allclose(jax.jit(jax.grad(lambda x: function(x).sum()))(jnp.ones(2000)), values, rtol=1e-6)


GUARDED = main(
    "(%c: i1, %x: f32) -> f32",
    """
    %positive = arith.cmpf ogt, %x, %f0 : f32
    scf.if %c { kit.check %positive, %x : (i1, f32) -> () }
    %y = arith.mulf %x, %x : f32
    return %y : f32
    """,
)


def test_assertions_work_under_the_callers_transformations():
    function = tl.to_jax(GUARDED)
    assert jax.jit(jax.grad(function, 1))(True, 3.0) == 6
    assert jax.jit(jax.vmap(function))(np.array([True, False]), np.float32([2, -3])).tolist() == [4, 9]
    with pytest.raises(tl.RunError, match=r"fails on -1\.0"):
        function(True, -1)


@pytest.mark.slow
def test_a_failed_assertion_is_jaxs_runtime_error_under_the_callers_jit():
    """In a process of its own, since JAX repeats the error at every later barrier."""
    script = """
import jax, tensorlab as tl
from backends.test_compiled import GUARDED
try:
    jax.jit(tl.to_jax(GUARDED))(True, -1.0).block_until_ready()
except Exception as error:
    print("fails on -1.0" in str(error))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr


MEMREF = "memref<2xf32>"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%m = kit.alloc %n : (index) -> memref<?xf32>", "'kit.alloc' has a shape that depends on data"),
        (
            f"%m = scf.if %c -> {MEMREF} {{ scf.yield %a : {MEMREF} }} else {{ scf.yield %b : {MEMREF} }}",
            "'scf.if' gives a memref",
        ),
        (
            f"%m = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> {MEMREF} {{ scf.yield %b : {MEMREF} }}",
            "'scf.for' gives a memref",
        ),
        (f"%m = arith.select %c, %a, %b : {MEMREF}", "'arith.select' gives a memref"),
        ('"kit.cond_br"(%c)[^a, ^a] : (i1) -> () ^a:', "'kit.cond_br' picks a block"),
    ],
)
def test_what_jax_cannot_trace_points_to_the_reference_backend(body, message):
    module = main(f"(%c: i1, %n: index, %a: {MEMREF}, %b: {MEMREF})", f"{body} return")
    args = True, 2, [1, 2], [3, 4]
    with pytest.raises(tl.UnsupportedError, match=f'line 2: {message}.*backend="reference"'):
        tl.run(module, *args)
    assert tl.run(module, *args, backend="reference") is None


def test_an_endless_loop_of_blocks_is_refused():
    with pytest.raises(tl.UnsupportedError, match="branches more than"):
        tl.run(main("()", '"kit.br"()[^a] : () -> () ^a: "kit.br"()[^a] : () -> ()'))


def test_a_nest_too_deep_for_xla_is_left_to_the_reference_backend(capsys):
    loops = "".join(f"scf.for %k{level} = %c0 to %n step %c1 {{" for level in range(200))
    module = main("(%n: index)", f"{loops} kit.print %n : (index) -> () {'}' * 200} return")
    with pytest.raises(tl.UnsupportedError, match="is inside 32 loops"):
        tl.run(module, 1)
    tl.run(module, 1, backend="reference")
    assert capsys.readouterr().out == "1\n"


def test_a_module_is_traced_once_for_each_shape_and_then_forgotten():
    traced = []

    def meaning(machine, op, x):
        traced.append(x.shape)
        twice = jax.custom_jvp(lambda x: x + x)
        twice.defjvps(lambda tangent, *_: machine.xp.add(tangent, tangent))  # JAX's caches now hold the machine.
        return twice(x)

    tl.Dialect("counted").op("op", operands={"x": "any"}, results={"y": "any"}, run=meaning)
    module = main("(%x: tensor<?xf32>)", '%y = "counted.op"(%x) : (tensor<?xf32>) -> tensor<?xf32> return')
    for size in 1, 2, 1:
        tl.run(module, np.zeros(size))
        tl.to_jax(module)(np.zeros(size))
    assert traced == [(1,), (2,)]
    alive = weakref.ref(module)
    del module
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    "loop",
    [
        "scf.while (%a = %x) : (f32) -> f32 { scf.condition(%c) %a : f32 } do { ^bb0(%a: f32): BODY }",
        "scf.for %i = %c0 to %vast step %c1 iter_args(%a = %x) -> f32 { BODY }",
    ],
    ids=["while", "for"],
)
def test_an_interrupt_ends_a_loop_that_would_not_end(loop, monkeypatch):
    loop = loop.replace("BODY", "%b = math.cos %a : f32\nscf.yield %b : f32")
    body = f"%vast = arith.constant {10**18} : index\n%y = {loop}\nreturn %y : f32"
    runs = []

    def interrupt(future):
        runs.append(future)
        assert not wait([future], 0.05).done
        raise KeyboardInterrupt

    module = main("(%c: i1, %x: f32) -> f32", body)
    monkeypatch.setattr(stopping, "Future", type("Interrupted", (Future,), {"result": interrupt}))
    with pytest.raises(KeyboardInterrupt):
        tl.run(module, True, 1)
    assert wait(runs, 60).done


def test_a_chain_that_would_overflow_xlas_stack_is_refused(monkeypatch):
    monkeypatch.setattr(chains, "MAX_CHAIN", 50)
    steps = "".join(f"%v{n + 1} = arith.muli %v{n}, %v0 : i32\n" for n in range(60))
    with pytest.raises(tl.UnsupportedError, match="a chain of 60 operations"):
        tl.run(main("(%v0: i32) -> i32", f"{steps}return %v60 : i32"), 1)


def test_a_kernel_multiplies_by_a_transpose_without_making_it():
    def normal(a, x):
        return a.T @ (a @ x)

    a, x = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([1, 0, -1])
    function = jax.jit(tl.to_jax(tl.from_python(normal, a, x)))
    assert "transpose" not in function.lower(a, x).as_text()
    np.testing.assert_array_equal(function(a, x), normal(a, x))
