"""Fourier transforms as loops, held against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_round_trips

import tensorlab as tl

PASS = "convert-stablehlo-to-affine"
RNG = np.random.default_rng(0)


def numbers(shape, dtype=np.complex128):
    real, imaginary = RNG.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_is_numpys(name, x, backend, **options):
    with jax.enable_x64(True):
        loops = tl.apply(tl.from_jax(lambda x: getattr(jnp.fft, name)(x, **options), x), PASS)
    assert_round_trips(loops)
    got, want = tl.run(loops, x, backend=backend), getattr(np.fft, name)(x, **options)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, rtol=0, atol=20 * np.finfo(want.dtype).eps * np.abs(want).max())


@pytest.mark.parametrize("length", [1, 2, 3, 4, 7, 8, 12, 13, 17, 30, 64])
def test_a_transform_of_any_length_is_numpys(length):
    assert_is_numpys("fft", numbers((2, length)), "reference")
    assert_is_numpys("ifft", numbers((length,)), "reference")


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1001,), (300, 360), (2, 37), (1 << 16,)])
def test_native_code_has_the_lanes_and_the_threads(shape):
    assert_is_numpys("fft", numbers(shape), "native")


@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 2, 5)])
@pytest.mark.parametrize(
    ("name", "dtype"), [("rfftn", np.float32), ("rfft", np.float64), ("fft2", np.complex64), ("ifftn", np.complex128)]
)
def test_several_axes_and_real_numbers(name, dtype, shape):
    assert_is_numpys(name, numbers(shape, dtype), "reference")


@pytest.mark.parametrize("length", [6, 7])
def test_an_inverse_to_real_numbers_ignores_what_no_real_numbers_have(length):
    assert_is_numpys("irfft", numbers((2, 4)), "reference", n=length)
    assert_is_numpys("irfft2", numbers((3, 4)), "native", s=(3, length))


def test_a_gradient_goes_back_through_a_transform():
    def energy(x):
        return (np.abs(np.fft.fft(x)) ** 2).sum()

    x = numbers((6,), np.float64)
    gradient = tl.grad(tl.from_python(energy, x), wrt=0)
    np.testing.assert_allclose(tl.run(gradient, x, 1.0, backend="reference"), 2 * len(x) * x)
