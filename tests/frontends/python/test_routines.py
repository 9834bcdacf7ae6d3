"""NumPy's functions, held against NumPy itself: values, shapes, dtypes and errors."""

import numpy as np
import pytest
from support import op_names
from support.python_programs import assert_like_python, assert_matches, define

import tensorlab as tl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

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
k.argsort(kind="stable") ; np.searchsorted(np.sort(v), a) ; np.sort(k).searchsorted(2, side="right")
np.cov(v, ddof=4, aweights=v * v) ; np.reciprocal(k * 0)
np.std(a, dtype=float, ddof=13) ; np.var(a, 1, correction=2, where=a > a.min()) ; np.reciprocal(k.astype(np.int8) % 3)
np.cov(v, v * v, ddof=0) ; np.einsum("ij,j->i", a, v) ; np.einsum("bij,ji,i->b", t, a, v, optimize=True)
np.einsum("i,i", k[:4], v) ; np.maximum.accumulate(a, axis=1) ; np.add.accumulate(k) ; np.multiply.accumulate(a)
np.minimum.accumulate(k) ; np.bitwise_xor.reduce(k) ; np.dot(a, t) ; np.round(a / 7, 2) ; np.linalg.norm(a, 1)
np.argmax(a, 1, keepdims=True) ; np.sum(a, where=a > 0) ; np.max(k, initial=5) ; np.mean(k, dtype=float)
np.clip(a, min=0) ; np.logaddexp(a, v)
""")
TRACED_AT_FIXED_SIZES = split("""
np.linalg.solve(s, v[:3]) ; np.linalg.solve(s, t.swapaxes(1, 2)) ; np.linalg.inv(s) ; np.linalg.inv(s.astype(int))
np.linalg.cholesky(np.tril(s)) ; np.linalg.cholesky(s, upper=True) ; np.linalg.det(s)
np.linalg.slogdet(np.kron(s, s))[1] ; np.linalg.matrix_power(s, 3) ; np.pad(k, 2, "wrap") ; np.pad(v, 5, mode="reflect")
np.block([[s, a], [a, s]]) ; np.broadcast_arrays(a, v) ; np.broadcast_to(v, (2, 4)) ; np.delete(a, 1, 1)
np.convolve(2, v) ; np.correlate(k[:4], [0.5]) ; np.insert(5.0, 1, v)
np.insert(v, 1, 7) ; np.diagflat(a) ; np.vander(v, 3) ; np.resize(v, (2, 3)) ; np.repeat(v, [1, 0, 2, 1])
np.eye(2, 3, n) ; np.tril_indices_from(s) ; np.triu_indices_from(a, 1) ; np.diag_indices_from(s)
np.average(a, 1, v * v) ; np.count_nonzero(k) ; np.reciprocal(v) ; np.reciprocal(k[:4] + 1) ; np.fft.fft(k[:4])
np.fft.fft(a, 7, 0, 'ortho') ; np.fft.ifft(v * 1j, 3) ; np.fft.fft2(t) ; np.fft.ifft2(s) ; np.fft.fftn(t)
np.fft.ifftn(t, (2, 5), (0, 2)) ; np.fft.rfft(a) ; np.fft.rfft2(s) ; np.fft.rfftn(t) ; np.angle(a + 1j)
np.linalg.solve(s + 1j, v[:3]) ; np.vdot(v * 1j, v + 1j) ; np.linalg.matrix_power(s, -2) ; np.insert(a, n, v[:3], 1)
np.average(k) ; np.ptp(a, 0) ; np.percentile(t, 20, (0, 2)) ; np.quantile(a, 0.3, method='lower') ; np.nanmax(np.log(a))
np.nanmin(np.log(a)) ; np.nansum(np.sqrt(a), 0) ; np.nanmean(np.sqrt(a)) ; np.nanstd(np.sqrt(a)) ; np.nanvar(np.sqrt(a))
np.nanprod(np.sqrt(v)) ; np.nancumsum(np.sqrt(v)) ; np.nancumprod(np.sqrt(v)) ; np.nanmedian(np.sqrt(a))
np.sort(np.sqrt(a)) ; np.ediff1d(a) ; np.bitwise_and.reduce(k) ; np.bitwise_or.reduce(k) ; np.logical_xor.reduce(a > 0)
np.gradient(a, 0.5) ; np.gradient(k) ; np.partition(k, 2)[2] ; k[np.argpartition(k, 1)[1]] ; np.digitize(a, [0, 2, 5])
np.isin(k, [1, 2]) ; np.lexsort((v, k[:4])) ; np.median(a, axis=1) ; np.median(k) ; np.median(t, (0, 1), keepdims=True)
np.percentile(a, [10, 50]) ; np.quantile(a, 0.3, axis=0) ; np.allclose(a, a) ; np.isclose(a, v)
np.array_equal(v, v + 1) ; np.around(a / 3, 1) ; np.deg2rad(k) ; np.degrees(v) ; np.radians(v) ; np.rad2deg(v)
np.divmod(k, 2) ; np.float_power(v, 2) ; np.frexp(v) ; np.gcd(k, 6) ; np.lcm(k[:4], 3) ; np.heaviside(v, 0.5)
np.isneginf(v / 0) ; np.isposinf(v / 0) ; np.ldexp(v, 2) ; np.logaddexp2(v, 1) ; np.nan_to_num(v / 0)
np.select([a < 0, a > 3], [a, a * v], 9) ; np.signbit(v) ; np.sinc(v / 3) ; np.convolve(k, k)
np.convolve(v > 0, v > 0, 'valid') ; np.correlate(v, v[:2], "same") ; np.corrcoef(a) ; np.cov(a) ; np.cross(s, v[:3])
np.cov(s, ddof=5) ; np.cov(a, a, False, ddof=2)
np.inner(a, v) ; np.polyval(v, a) ; np.tensordot(t, a, ([1, 2], [1, 0])) ; np.vdot(a, a) ; np.vecdot(a, v)
np.fft.fftshift(a) ; np.fft.ifftshift(k) ; np.fft.irfft(v) ; np.fft.irfft2(s) ; np.fft.irfftn(t)
np.split(a, 2, axis=1) ; np.array_split(k, 3) ; np.all(a, where=a > 0) ; np.amin(a, initial=-9)
""")
CONSTANTS = split("""
np.linspace(0, 1, 7) ; np.logspace(0, 2, 3) ; np.geomspace(1, 8, 4) ; np.tri(3, 4, -1, int) ; np.indices((2, 3))
np.triu_indices(3, 1) ; np.tril_indices(3) ; np.diag_indices(2) ; np.hanning(5) ; np.hamming(5) ; np.blackman(5)
np.bartlett(5) ; np.fft.fftfreq(6, 0.5) ; np.fft.rfftfreq(6) ; np.cumsum([1, 2, 3]) ; np.zeros(np.prod((2, 3)))
np.tri(40) ; np.identity(2, int) ; np.hanning(2000) ; np.logspace(0, 1, 1100) ; np.indices((40, 30))
np.fft.fftfreq(1025)
""")
OTHERS = split("""
math.gcd(k[0] - 14, n * 18) ; math.gcd(k[1], 0) ; math.lcm(k[4], -n * 6) ; math.lcm(k[1], 0) ; math.degrees(v[0])
math.radians(n) ; math.isqrt(int(k[4]) ** 2 - n) ; math.isqrt(n + 8) ; math.isclose(v[0], v[0] + 0.01, abs_tol=0.1)
math.isclose(n, math.inf) ; a[np.ix_(k[:3], [n, 0])] ; a[np.ix_(k[:2], v > 0)] ; np.zeros(n + 1, order="C")
a.T.copy(order="C")
np.diag(v) ; np.diag(k, -2) ; np.trace(a) ; t.trace(1, 1, 2) ; a.std(0, ddof=1) ; np.var(k, ddof=n)
np.sum([n, 2, v[0]]) ; np.minimum.outer(v, a) ; np.add.outer(k, 1) ; np.subtract.outer(v + 1, [1, 2]) ; np.add.reduce(a)
np.maximum.reduce(t, 1) ; np.logical_or.reduce(a > 5, axis=None) ; np.subtract.reduce(a, 1) ; np.hypot.reduce(v)
np.subtract.accumulate(a, axis=1) ; np.linspace(v[0], n, 5, dtype=float) ; np.linspace(n, 9, 4, False)
np.linspace(0, 1, 2000) ; np.linspace(-n, 5, 4, dtype=int) ; np.linspace(s[0], n, 3) ; np.arange(0, 1, 0.1)
np.arange(2.5) ; np.mgrid[0:2, 1:7:2] ; np.mgrid[:2, -1:1:5j] ; np.mgrid[2:5] ; np.ogrid[:2, 0:1:0.25]
np.add(k, 1, dtype=float) ; np.asarray(a, float) ; np.ascontiguousarray(a.T) ; np.maximum(v, [0, 1, 2, 3])
np.ascontiguousarray(n) ; np.ascontiguousarray(a[0, 0])
np.histogram(a) ; np.histogram(k[:4], 3, (0, 4), weights=v) ; np.histogram(t, [0, 1, 5, 9], density=True)
np.histogram(v[:1], 2) ; np.histogram(v[:0], 2) ; np.digitize(v, [2, 0, -1], right=True)
np.searchsorted([1, 2, 2, np.nan], [2, np.nan, 0, 3], 'right') ; np.searchsorted([1, 2, 2, np.nan], np.sqrt(a))
np.hypot.reduce(v[:0]) ; np.trapezoid(a, v) ; np.trapezoid(t, dx=0.5, axis=1) ; np.interp(a / 4, [0, 1, 3], v[:3])
np.interp(0.5, [0, 1], v[:2]) ; np.interp(a, [0, 1, 3, 6], [1, np.nan, 2, np.inf], -1, n) ; np.take(a, k[:4])
a.take([[0], [-1]], 1) ; np.take(t, n, 1) ; np.take(v, n) ; np.take(v, k, mode='clip') ; np.take(v, k, mode='wrap')
np.take_along_axis(t, np.argsort(t, 1)[:, :2], 1) ; np.take_along_axis(a, k[:4], None)
np.unravel_index(a.argmax(), a.shape) ; np.unravel_index(k[:4], (2, 2)) ; np.percentile(v, 30 * n)
np.quantile(t, [0, 0.6, 1], 1) ; np.quantile(np.sqrt(a), 0.1, 0) ; np.median(np.sqrt(a), 0) ; np.linspace(n, 2j, 3)
np.add.reduceat(k, [0, 3, 1]) ; np.maximum.reduceat(a, k[1:4], 1)
np.nan_to_num(np.array([complex(np.inf, np.nan), complex(n, -np.inf)])) ; np.nan_to_num(n) ; np.shape(a)
np.ndim(n) + np.size(a) + a.itemsize ; a.astype(int, copy=False)
""")
SIZED_BY_DATA = split("""
np.repeat(v, k[:4]) ; np.repeat(a, n + 1, 1) ; np.tile(a, (2, n, n + 1)) ; np.tile(v, n) ; np.pad(a, (n, 2))
np.pad(a, [(n, 7), (9, 0)], 'reflect') ; np.pad(v, 9 * n, 'symmetric') ; np.pad(v, 5 * n, 'wrap')
np.pad(k, n, constant_values=(3, 4)) ; np.tri(n + 2, 4, n) ; np.eye(n + 1, 3, -1) ; np.linspace(0, 1, 4 * n)
np.arange(0, n, 0.3) ; np.mgrid[0:n + 1, 0:3] ; np.histogram(a, 3 * n) ; np.flatnonzero(a > 2) ; np.argwhere(a > 2)
np.compress(v > -1, a, 1) ; np.extract(a > 2, a) ; np.unique(k) ; np.unique(np.sqrt(a // 2), True, True, True)
np.unique(k[:0], return_counts=True) ; np.median(a[a > 2]) ; np.median(a[a > 99]) ; np.percentile(a[a > 2], [30, 90])
np.sort(a[a > 2]) ; np.cumsum(a[a > 2]) ; np.concatenate([v[v > 0], v[v <= 0]]) ; np.histogram(a[a > 2], 3)
np.bincount(k[:4]) ; np.bincount(k[:4], v, 6) ; np.bincount(k[:0], minlength=2) ; np.bincount(a[0] > 0)
""")


def flattened(expression):
    """`from_python` flattens the lists among its results."""
    count = len(result) if isinstance(result := returning(expression)(*ARGS), list) else 0
    return returning(f"({', '.join(f'({expression})[{at}]' for at in range(count))},)" if count else expression)


@pytest.mark.parametrize("expression", VIEWS + TRACED + TRACED_AT_FIXED_SIZES + CONSTANTS + OTHERS + SIZED_BY_DATA)
def test_a_call_is_numpys(expression):
    assert_like_python(flattened(expression), *ARGS)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "native"])
@pytest.mark.parametrize("expression", TRACED + TRACED_AT_FIXED_SIZES + OTHERS + SIZED_BY_DATA)
def test_a_call_is_numpys_when_it_is_compiled(expression, backend):
    function = flattened(expression)
    assert_matches(tl.from_python(function, *ARGS), function, *ARGS, backend=backend)


SYMBOLIC = "memref<?x?xf32>", "memref<?xf32>", "memref<?x4x?xf32>", "memref<?xi32>", "memref<?x?xf64>", 1


@pytest.mark.slow
@pytest.mark.parametrize("expression", TRACED + OTHERS)
def test_a_call_is_numpys_at_symbolic_sizes(expression):
    function = flattened(expression)
    assert_matches(tl.from_python(function, *SYMBOLIC), function, *ARGS)


ON_SLICES = split("""
np.flip(x) ; np.cumsum(x) ; np.cumprod(x) ; np.diff(x) ; np.roll(x, 1) ; np.concatenate((x, v, x)) ; np.append(x, i)
np.pad(x, 1) ; np.tile(x, 2) ; np.repeat(x, 2) ; np.searchsorted(np.cumsum(x * x), v) ; np.histogram(x, 3)[0]
np.maximum.accumulate(x) ; np.diag(x).sum(0) ; np.add.outer(x, v).sum(1) ; np.tril(a[:i, :i]).sum(0)
np.diagonal(a[:i]) ; np.stack([x, x]).sum(0) ; np.bincount(k[:i]) ; np.sort(x) ; np.argsort(x)
np.einsum("i,ij->j", x, a.T[:i])
""")


def on_slices(expression):
    return define(f"""
        def f(a, v, t, k, s, n):
            total = 0.0
            for i in range(len(v) + 1):
                x = v[:i]
                for place, y in enumerate({expression}):
                    total += (place + 1) * float(y)
            return total
    """)


@pytest.mark.parametrize("expression", ON_SLICES)
def test_a_call_takes_slices_of_changing_length(expression):
    assert_like_python(on_slices(expression), *ARGS)


STATEMENTS = """
np.flip(a, 1)[0] = v
b = a.swapaxes(0, 1); a[0] = 7; return b + 0
np.moveaxis(t, 0, -1)[n] += 1
np.squeeze(t[1:])[0] = 5; np.expand_dims(v, 0)[0, 1] = 3; np.rot90(a)[0] = 1
d = a.diagonal(1); a *= 2; return d[n], d.sum()
d = np.diag(s); s[1, 1] = 0; return d + 0
left, right = np.split(a, 2, 1); left += right
v.reshape(-1, 1)[2] = 5; a[:1].ravel()[n] = 6; a.reshape(3, 1, 4)[0] += v
np.put_along_axis(a, a.argmax(1)[:, None], 0, 1)
a.sort(axis=0); v[1:].sort()
np.copyto(a, v, where=a > 2); np.copyto(v, n); np.add.at(v, v > -9, 2); np.add.at(a, a > 2, n)
b = a / 0; np.nan_to_num(b, False, n, neginf=-5); return b
np.fill_diagonal(a, np.inf)
np.fill_diagonal(a.T[::-1], v[:2]); np.fill_diagonal(s, s[0] + n)
np.fill_diagonal(t[:, :2, :2], n)
np.add(a, v, out=a)
np.multiply(v, v, v); np.negative(v[::-1], out=v)
b = np.exp(v, out=a); b[0] = 1
np.divide(a, v, out=a, where=v != 0)
np.sum(a, axis=0, out=v); np.cumsum(a, 1, out=a); a.clip(0, 9, out=(a,))
np.dot(a, v, out=v[:3]); np.matmul(s, s, out=s)
np.add.at(v, k[:4], 1)
np.add.at(a, (k[:4], [0, 1, 0, -1]), v); np.maximum.at(a, k[:2], v * 9)
np.negative.at(v, [0, 0, 1]); np.multiply.at(k, k[:4], 3); np.subtract.at(a, n, v)
np.logaddexp.at(v, [[0], [1]], 2)
b = np.linspace(0, 1, 3); b[n] = 5; return b, np.linspace(0, 1, 3)
a[:] = (a.reshape(2, 6) * 2).reshape(3, 4)[::-1]
b = np.zeros(6).reshape(2, 3); b[n] = v[:3]; return b
""".strip().splitlines()


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_statement_writes_what_numpys_does(statement):
    assert_like_python(define(f"def f(a, v, t, k, s, n): {statement}"), *ARGS, backends=("reference", "jax", "native"))


@pytest.mark.parametrize("expression", ["np.tri(10**6)", "np.linspace(0, 1, 10**11)", "np.tile(v, (10**6, 10**6))"])
def test_reading_a_call_does_not_make_its_huge_result(expression):
    assert "000000x" in str(tl.from_python(returning(expression), *ARGS))


@pytest.mark.parametrize(
    "body",
    [
        "b = a.reshape(-1); a[0] = 1; return b + 0",
        "b = a.ravel(); b[0] = 1",
        "c = a + 1; b = c.ravel(); b[0] = 1; return c",
        "c = a + 1; b = c.ravel(); d = b.reshape(2, 6); c[0] = 1; return d",
        "b = np.broadcast_to(v, (2, 4)); v[0] = 9; return b",
        "b = np.einsum('ij->ji', a); b[0] = 9",
        "b = a.ravel()\n for i in range(3):\n  v[i] = b[0]; a[0] += 1",
        "c = a + 1\n for i in range(3):\n  b = c.ravel(); v[i] = b[0]; b[0] += 1",
    ],
)
def test_a_copy_that_stands_for_a_view_is_refused_if_that_could_show(body):
    with pytest.raises(tl.UnsupportedError, match="second name"):
        tl.from_python(define(f"def f(a, v):\n {body}"), A, V)


def test_a_reshape_in_a_loop_may_be_followed_by_a_write_to_its_array():
    function = define("def f(a):\n for i in range(3):\n  b = a.reshape(4, 3); a[i] = b[:, i] + 1")
    assert_like_python(function, A)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("np.concatenate((a, t))", "same number of dimensions"),
        ("np.concatenate((np.zeros((90, 70)), np.zeros((90, 80))))", "size 70 and .* size 80"),
        ("np.einsum('ij,i', a, v)", "np.einsum fails"),
        ("np.flip(a, 2)", "axis 2 is out of bounds"),
        ("np.split(np.zeros(101), 2)", "equal division"),
        ("np.linalg.inv(a)", "must be square"),
        ("np.bincount(v)", "Cannot cast"),
        ("np.tri(3, k=0.5)", "not supported with these arguments"),
        ("np.triu(a[:n], n / 2)", "needs a constant"),
        ("np.cumsum(a, axis=n)", "needs a constant"),
        ("np.sort(v, order='x')", "np.sort fails"),
        ("np.add(v, 1, out=k[:4])", "cannot go into"),
        ("np.sum(a, axis=0, out=a)", "but 'out' has"),
        ("np.add(v, 1, out=1)", "must be an array"),
        ("np.add(v, 1, where=v > 0)", "not supported with these arguments"),
        ("np.linspace(0, 1, -1)", "must be non-negative"),
        ("np.add.at(a, v, 1)", "must hold integers"),
        ("np.linalg.norm(s, 2)", "not supported with these arguments"),
        ("np.tril_indices_from(2)", "np.tril_indices_from fails"),
        ("np.atleast_3d(a, 1)", "takes one array"),
        ("np.fft.rfft(v[v > 0])", "np.fft.rfft needs constant sizes"),
        ("np.pad(v, 10**9, 'wrap')", "repeat the array over 256 times"),
        ("np.linalg.eig(s)", "calling np.linalg.eig is not supported"),
    ],
)
def test_a_bad_call_is_refused_at_its_line(expression, message):
    with pytest.raises(tl.UnsupportedError, match=message) as caught:
        tl.from_python(returning(expression), *ARGS)
    assert caught.value.location.file.startswith("<kernel")


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("np.linalg.solve(s * 0, v[:3])", "Singular matrix"),
        ("np.linalg.inv(np.ones_like(s))", "Singular matrix"),
        ("np.linalg.cholesky(-s)", "not positive definite"),
        ("np.quantile(a, n + 0.5)", "in the range"),
        ("np.linalg.matrix_power(s * 0, -1)", "Singular matrix"),
        ("np.insert(v, n + 4, 0)", "bounds"),
        ("np.average(v, weights=v * 0)", "sum to zero"),
        ("np.cov(v, aweights=-v * v)", "cannot be negative"),
        ("np.take(v, k)", "bounds"),
        ("np.unravel_index(k, (2, 2))", "out of bounds"),
        ("np.bincount(-k)", "negative"),
        ("np.histogram(v / 0)", "finite range"),
        ("np.histogram(a, v[::-1] * v)", "must increase"),
        ("np.add.at(v, k, 1)", "bounds"),
    ],
)
def test_bad_elements_are_an_error_where_they_are_for_numpy(expression, message, backend):
    function = returning(expression)
    with pytest.raises((IndexError, ValueError, ZeroDivisionError)):
        function(*(np.copy(each) for each in ARGS))
    with pytest.raises(tl.RunError, match=message) as caught:
        tl.run(tl.from_python(function, *ARGS), *ARGS, backend=backend)
    assert caught.value.location.file.startswith("<kernel")


def test_a_function_that_jax_cannot_trace_at_symbolic_sizes_is_refused():
    with pytest.raises(tl.UnsupportedError, match="needs constant sizes"):
        tl.from_python(returning("np.gradient(a)"), *SYMBOLIC)


def test_symbolic_sizes_that_must_be_equal_are_compared_and_no_others():
    function = define("def f(a, b, c): return np.einsum('ij,jk,kl', a, b, c)")
    module = tl.from_python(function, *["memref<?x?xf32>"] * 3)
    assert_matches(module, function, A, A.T[:, :2], T[:, :, 0])
    with pytest.raises(tl.RunError, match="do not match"):
        tl.run(module, A, A, A)


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
def test_a_histogram_puts_numbers_on_its_edges_where_numpy_does(dtype, backend):
    function = define("def f(x): return np.histogram(x, 42)")
    samples = [(low + np.arange(43) // step).astype(dtype) for low in (-3, 1, 10) for step in (1, 3, 6)]
    module = tl.from_python(function, samples[0])
    for x in samples + [each / 10 for each in samples if dtype != np.int64]:
        for got, wanted in zip(tl.run(module, x, backend=backend), function(x), strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_a_function_of_constants_and_a_view_leave_no_computation():
    module = tl.from_python(returning("np.flip(a).swapaxes(0, 1).diagonal()[1], np.hanning(np.prod((2, 3)))"), *ARGS)
    assert {name for name in op_names(module) if name.startswith("stablehlo")} == {"stablehlo.constant"}


def test_linear_algebra_calls_no_lapack():
    assert "lapack" not in str(tl.from_python(returning("np.linalg.inv(np.linalg.cholesky(s))"), *ARGS))
