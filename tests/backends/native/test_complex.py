"""Complex numbers in native code, where each is two floats."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

MARKS = ["", "{loop.vectorize}", "{loop.parallel}", "{loop.parallel, loop.vectorize}"]


def numbers(*shape, dtype=np.complex128):
    return np.random.default_rng(len(shape)).standard_normal((*shape, 2)).view(complex)[..., 0].astype(dtype)


@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize(("part", "dtype"), [("f32", np.complex64), ("f64", np.complex128)])
def test_a_loop_updates_an_array_and_sums(marks, part, dtype):
    z = f"complex<{part}>"
    module = tl.parse(f"""func.func @main(%a: memref<?x{z}>, %c: {z}) -> {z} {{
      %c0 = arith.constant 0 : index
      %one = arith.constant 1.0 : {part}
      %n = memref.dim %a, %c0 : memref<?x{z}>
      %sum = affine.for %i = 0 to %n iter_args(%total = %c) -> {z} {{
        %x = affine.load %a[%i] : memref<?x{z}>
        %size = complex.abs %x : {z}
        %is_small = arith.cmpf olt, %size, %one : {part}
        scf.if %is_small {{
          %y = complex.mul %x, %c : {z}
          affine.store %y, %a[%i] : memref<?x{z}>
        }}
        %power = complex.exp %x : {z}
        %less = complex.sub %total, %power : {z}
        affine.yield %less : {z}
      }} {marks}
      return %sum : {z}
    }}""")
    a, c = numbers(77, dtype=dtype), dtype(0.5 - 2j)
    wanted = np.where(abs(a) < 1, a * c, a), c - np.exp(a).sum()
    total = tl.run(module, a, c, backend="native")
    np.testing.assert_allclose(a, wanted[0], rtol=1e-6)
    np.testing.assert_allclose(total, wanted[1], rtol=1e-5)
    assert total.dtype == dtype


@pytest.mark.parametrize("marks", MARKS)
def test_rows_are_summed_into_one_array(marks):
    module = tl.parse(f"""func.func @main(%a: memref<9x37xcomplex<f64>>, %sums: memref<37xcomplex<f64>>) {{
      affine.for %i = 0 to 9 {{
        affine.for %j = 0 to 37 {{
          %x = affine.load %a[%i, %j] : memref<9x37xcomplex<f64>>
          loop.reduce add %x into %sums[%j] : memref<37xcomplex<f64>>
        }} {{loop.vectorize}}
      }} {marks}
      return
    }}""")
    a, sums = numbers(9, 37), numbers(37)
    wanted = sums + a.sum(0)
    tl.run(module, a, sums, backend="native")
    np.testing.assert_allclose(sums, wanted, rtol=1e-12)


def whole_arrays(z, x):
    w = jnp.where(x > 0, z @ z.conj().T, 1j) / (z + np.arange(5) * 1j)
    return w, w.sum(0), w.prod(), jnp.cumsum(z, 1), jnp.pad(z, 1), z.astype(np.complex64), z[::-1].imag, z == w


def test_ops_on_tensors_give_what_jax_gives_directly_and_under_jit():
    args = numbers(5, 5), numbers(5, 5).imag.copy()
    with jax.enable_x64(True):
        module, wanted = tl.from_jax(whole_arrays, *args), whole_arrays(*args)
        runs = tl.run(module, *args, backend="native"), jax.jit(tl.to_jax(module, backend="native"))(*args)
    for found in runs:
        for a, b in zip(found, wanted, strict=True):
            np.testing.assert_allclose(a, np.asarray(b), rtol=1e-12, strict=True)


def test_globals_and_copies_keep_both_parts():
    row = "memref<3xcomplex<f32>>"
    module = tl.parse(f"""
    memref.global "private" @same : {row} = dense<(1.0, -2.0)>
    func.func @main(%n: index) -> ({row}, memref<?xcomplex<f32>>) {{
      %same = memref.get_global @same : {row}
      %copy = memref.alloc() : {row}
      memref.copy %same, %copy : {row} to {row}
      %z = affine.load %copy[1] : {row}
      %size = complex.abs %z : complex<f32>
      %count = arith.fptosi %size : f32 to i64
      %length = arith.index_cast %count : i64 to index
      %made = memref.alloc(%length) : memref<?xcomplex<f32>>
      affine.for %i = 0 to %length {{
        affine.store %z, %made[%i] : memref<?xcomplex<f32>>
      }}
      return %copy, %made : {row}, memref<?xcomplex<f32>>
    }}""")
    copy, made = tl.run(module, 0, backend="native")
    assert (copy.tolist(), made.tolist()) == ([1 - 2j] * 3, [1 - 2j] * 2)


def test_a_bad_subscript_is_an_error_at_its_line():
    module = tl.parse("""func.func @main(%z: memref<4xcomplex<f64>>, %i: index) -> complex<f64> {
      %x = memref.load %z[%i] : memref<4xcomplex<f64>>
      return %x : complex<f64>
    }""")
    with pytest.raises(tl.RunError, match=r"line 2.*index 4 on axis 0 of %z"):
        tl.run(module, numbers(4), 4, backend="native")


def test_a_gradient_through_complex_arguments_is_refused_rather_than_zero():
    module = tl.from_jax(lambda z: abs(z).sum(), z := numbers(4, dtype=np.complex64))
    with pytest.raises(tl.UnsupportedError, match="complex numbers"):
        jax.grad(tl.to_jax(module, backend="native"))(z)
