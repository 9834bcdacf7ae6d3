"""NumPy's functions, held against NumPy itself: values, shapes, dtypes and errors."""

import numpy as np
import pytest
from support.python_programs import assert_like_python, define

RNG = np.random.default_rng(0)
A, V, T = (RNG.permutation(np.prod(shape)).reshape(shape).astype(np.float32) - 2 for shape in [(3, 4), (4,), (2, 4, 3)])
K = np.int32([2, 0, 2, 1, 2**31 - 1])
S = np.array([[1.0, 2, 0], [2, 9, 1], [0, 1, 3]])
ARGS = A, V, T, K, S, 1


def split(text):
    return [each.strip() for each in text.strip().replace("\n", ";").split(";")]


def returning(expression):
    return define(f"def f(a, v, t, k, s, n): return {expression}")


VIEWS = split("""
np.flip(a) ; np.flip(t, (0, 2)) ; np.fliplr(a) ; np.flipud(a + 1) ; t.swapaxes(0, -1) ; np.moveaxis(t * 2, 0, 2)
np.rollaxis(t, 2) ; np.rot90(a) ; np.rot90(t + 1, 3, (2, 0)) ; np.squeeze(t[:1, :, None]) ; a[None].squeeze(0)
np.expand_dims(a, (0, 2)) ; np.atleast_1d(n) ; np.atleast_2d(v) ; np.atleast_3d(a + 1) ; np.matrix_transpose(t)
np.transpose(t, axes=(1, 0, 2)) ; a.diagonal() ; np.diagonal(t, -1, 2, 1)[::-1, ::-1] ; np.diag(a, 2)[n] ; a.diagonal(9)
np.split(a, [1, n + 2], 1) ; np.vsplit(t, [1]) ; np.hsplit(v, [3]) ; np.dsplit(t, [2])
""")
TRACED = split("""
np.roll(a, 1, 0) ; np.roll(a, (-1, 6), (0, 1)) ; np.roll(a, n) ; np.pad(a, 1) ; np.pad(k, (0, 2), constant_values=n)
np.pad(a, ((1, 0), (2, 1)), "edge") ; np.concatenate((a, a * 2), axis=1) ; np.concatenate([[0], k, v])
np.stack([v, v], -1) ; np.vstack((a, v)) ; np.hstack([v, n]) ; np.dstack((a, a)) ; np.column_stack((v, a.T))
np.append(v, 0.1) ; np.repeat(a, 2, axis=0) ; v.repeat(3) ; np.tile(v, (2, 2)) ; np.tril(a) ; np.triu(t, 1)
np.meshgrid(v, k) ; np.cumsum(a) ; k.cumsum() ; np.cumsum(a > 0, axis=1) ; np.cumprod(v, dtype=float)
np.diff(a, axis=0) ; np.diff(k, 2) ; np.diff(v, prepend=0) ; np.sort(a) ; np.sort(t, axis=None) ; np.argsort(a, 0)
k.argsort(kind="stable") ; np.searchsorted(np.sort(v), a) ; np.sort(k).searchsorted(2, side="right") ; np.cov(a)
np.cov(v, v * v, ddof=0) ; np.einsum("ij,j->i", a, v) ; np.einsum("bij,ji,i->b", t, a, v, optimize=True)
np.einsum("i,i", k[:4], v) ; np.maximum.accumulate(a, axis=1) ; np.add.accumulate(k) ; np.multiply.accumulate(a)
np.minimum.accumulate(k) ; np.bitwise_xor.reduce(k) ; np.dot(a, t) ; np.round(a / 7, 2) ; np.linalg.norm(a, 1)
np.argmax(a, 1, keepdims=True) ; np.sum(a, where=a > 0) ; np.max(k, initial=5) ; np.mean(k, dtype=float)
np.clip(a, min=0) ; np.logaddexp(a, v)
""")
TRACED_AT_FIXED_SIZES = split("""
np.linalg.solve(s, v[:3]) ; np.linalg.solve(s, t.swapaxes(1, 2)) ; np.linalg.inv(s) ; np.linalg.inv(s.astype(int))
np.linalg.cholesky(np.tril(s)) ; np.linalg.cholesky(s, upper=True) ; np.linalg.det(s)
np.linalg.slogdet(np.kron(s, s))[1] ; np.linalg.matrix_power(s, 3) ; np.linalg.multi_dot([s, a, v])
np.pad(k, 2, "wrap") ; np.pad(v, 5, mode="reflect") ; np.block([[s, a], [a, s]]) ; np.broadcast_arrays(a, v)
np.broadcast_to(v, (2, 4)) ; np.delete(a, 1, 1) ; np.insert(v, 1, 7) ; np.diagflat(a) ; np.vander(v, 3)
np.resize(v, (2, 3)) ; np.repeat(v, [1, 0, 2, 1]) ; np.eye(2, 3, n) ; np.tril_indices_from(s)
np.triu_indices_from(a, 1) ; np.diag_indices_from(s) ; np.average(a, 1, v * v) ; np.count_nonzero(k) ; np.ptp(a, 0)
np.nanmax(np.log(a)) ; np.nanmin(np.log(a)) ; np.nansum(np.sqrt(a), 0) ; np.nanmean(np.sqrt(a)) ; np.nanstd(np.sqrt(a))
np.nanvar(np.sqrt(a)) ; np.nanprod(np.sqrt(v)) ; np.nancumsum(np.sqrt(v)) ; np.nancumprod(np.sqrt(v))
np.nanmedian(np.sqrt(a)) ; np.sort(np.sqrt(a)) ; np.ediff1d(a) ; np.bitwise_and.reduce(k) ; np.bitwise_or.reduce(k)
np.logical_xor.reduce(a > 0) ; np.gradient(a, 0.5) ; np.gradient(k) ; np.trapezoid(a, v) ; np.unwrap(v * 4)
np.partition(k, 2)[2] ; k[np.argpartition(k, 1)[1]] ; np.digitize(a, [0, 2, 5]) ; np.isin(k, [1, 2])
np.lexsort((v, k[:4])) ; np.median(a, axis=1) ; np.median(k) ; np.percentile(a, [10, 50]) ; np.quantile(a, 0.3, axis=0)
np.allclose(a, a) ; np.isclose(a, v) ; np.array_equal(v, v + 1) ; np.around(a / 3, 1) ; np.deg2rad(k) ; np.degrees(v)
np.radians(v) ; np.rad2deg(v) ; np.divmod(k, 2) ; np.float_power(v, 2) ; np.frexp(v) ; np.gcd(k, 6) ; np.lcm(k[:4], 3)
np.heaviside(v, 0.5) ; np.isneginf(v / 0) ; np.isposinf(v / 0) ; np.ldexp(v, 2) ; np.logaddexp2(v, 1) ; np.modf(v / 3)
np.nan_to_num(v / 0) ; np.select([a < 0, a > 3], [a, a * v], 9) ; np.signbit(v) ; np.sinc(v / 3)
np.convolve(k[:4], [1, 2]) ; np.correlate(v, v[:2], "same") ; np.corrcoef(a) ; np.cross(s, v[:3]) ; np.inner(a, v)
np.interp(a / 4, [0, 1, 3], v[:3]) ; np.polyval(v, a) ; np.tensordot(t, a, ([1, 2], [1, 0])) ; np.vdot(a, a)
np.vecdot(a, v) ; np.fft.fftshift(a) ; np.fft.ifftshift(k) ; np.fft.irfft(v) ; np.fft.irfft2(s) ; np.fft.irfftn(t)
np.split(a, 2, axis=1) ; np.array_split(k, 3) ; np.all(a, where=a > 0) ; np.amin(a, initial=-9)
""")
CONSTANTS = split("""
np.linspace(0, 1, 7) ; np.logspace(0, 2, 3) ; np.geomspace(1, 8, 4) ; np.tri(3, 4, -1, int) ; np.indices((2, 3))
np.triu_indices(3, 1) ; np.tril_indices(3) ; np.diag_indices(2) ; np.hanning(5) ; np.hamming(5) ; np.blackman(5)
np.bartlett(5) ; np.fft.fftfreq(6, 0.5) ; np.fft.rfftfreq(6) ; np.cumsum([1, 2, 3]) ; np.zeros(np.prod((2, 3)))
np.tri(40) ; np.hanning(2000) ; np.logspace(0, 1, 1100) ; np.indices((40, 30)) ; np.fft.fftfreq(1025)
""")
OTHERS = split("""
np.diag(v) ; np.diag(k, -2) ; np.trace(a) ; t.trace(1, 1, 2) ; a.std(0, ddof=1) ; np.var(k, ddof=n)
np.sum([n, 2, v[0]]) ; np.minimum.outer(v, a) ; np.add.outer(k, 1) ; np.subtract.outer(v + 1, [1, 2]) ; np.add.reduce(a)
np.maximum.reduce(t, 1) ; np.logical_or.reduce(a > 5, axis=None) ; np.subtract.reduce(a, 1) ; np.hypot.reduce(v)
np.subtract.accumulate(a, axis=1) ; np.linspace(v[0], n, 5, dtype=float) ; np.linspace(n, 9, 4, False)
np.linspace(0, 1, 2000) ; np.linspace(-n, 5, 4, dtype=int) ; np.linspace(s[0], n, 3) ; np.arange(0, 1, 0.1)
np.arange(2.5) ; np.mgrid[0:2, 1:7:2] ; np.mgrid[:2, -1:1:5j] ; np.mgrid[2:5] ; np.ogrid[:2, 0:1:0.25]
np.add(k, 1, dtype=float) ; np.asarray(a, float) ; np.ascontiguousarray(a.T) ; np.maximum(v, [0, 1, 2, 3]) ; np.shape(a)
np.ndim(n) + np.size(a) + a.itemsize ; a.astype(int, copy=False)
""")
SIZED_BY_DATA = split("""
np.bincount(k[:4]) ; np.bincount(k[:4], v, 6) ; np.bincount(k[:0], minlength=2) ; np.bincount(a[0] > 0)
""")


def flattened(expression):
    """`from_python` flattens the lists among its results."""
    count = len(result) if isinstance(result := returning(expression)(*ARGS), list) else 0
    return returning(f"({', '.join(f'({expression})[{at}]' for at in range(count))},)" if count else expression)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("expression", VIEWS + TRACED + TRACED_AT_FIXED_SIZES + CONSTANTS + OTHERS + SIZED_BY_DATA)
def test_a_call_is_numpys(expression):
    assert_like_python(flattened(expression), *ARGS)
