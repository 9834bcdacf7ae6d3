"""Which of NumPy's functions are traced. A name is listed only if the tests hold it against NumPy."""

from __future__ import annotations

from operator import attrgetter

import numpy as np


def functions(names: str) -> dict[object, str]:
    """Those that this version of NumPy has, each with its name."""
    return {attrgetter(name)(np): name for name in names.split() if hasattr(np, name.partition(".")[0])}


GROWING = functions(
    "bartlett bincount blackman diag_indices eye fft.fftfreq fft.rfftfreq geomspace hamming hanning histogram identity "
    "indices linspace logspace pad repeat resize tile tri tril_indices triu_indices"
)
"""These make large arrays from small arguments."""

SUBSCRIPTING = functions("compress delete extract insert put_along_axis take take_along_axis unravel_index")
"""Of all numbers, only 0 is sure to suit these."""

TRACED = functions(
    """
    bartlett blackman diag_indices fft.fftfreq fft.rfftfreq geomspace hamming hanning indices linspace logspace
    pad repeat resize tile tril_indices triu_indices

    append block broadcast_arrays broadcast_to column_stack concatenate delete diagflat dstack hstack insert
    meshgrid roll stack tril triu vander vstack tril_indices_from triu_indices_from diag_indices_from

    all any argmax argmin average count_nonzero max mean min prod ptp std sum var amax amin
    nanmax nanmean nanmin nanprod nanstd nansum nanvar
    bitwise_and.reduce bitwise_or.reduce bitwise_xor.reduce logical_xor.reduce
    cumprod cumsum diff ediff1d gradient nancumprod nancumsum
    add.accumulate maximum.accumulate minimum.accumulate multiply.accumulate

    argpartition argsort isin lexsort median nanmedian partition percentile quantile sort

    allclose angle around array_equal clip deg2rad degrees divmod float_power frexp gcd heaviside isclose isneginf
    isposinf lcm ldexp logaddexp logaddexp2 rad2deg radians reciprocal round select signbit sinc

    convolve corrcoef correlate cov cross dot einsum inner kron polyval tensordot vdot vecdot
    linalg.cholesky linalg.det linalg.inv linalg.matrix_power linalg.norm linalg.slogdet linalg.solve

    fft.fft fft.fft2 fft.fftn fft.fftshift fft.ifft fft.ifft2 fft.ifftn fft.ifftshift
    fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftn
    """
)

TAKE_EMPTY_ARRAYS = functions(
    "argpartition argsort count_nonzero dot einsum inner isclose nansum partition round select sort sum tensordot vdot"
)
"""JAX assumes that a symbolic size is not 0. The programs of these functions do not rest on that."""
