"""The elementary functions as polynomials without branches, which vectorise where a call to the C library would not.

Those of `TOTAL` take any number. Those of `PARTIAL` take the usual ones, and leave the other lanes to the library.
Those of `SINGLE` take any number, but only in single precision.
"""

from collections.abc import Callable

from tensorlab.backends.native.elementary import exponentials, gaussian, powers, trigonometry
from tensorlab.backends.native.elementary.series import Attempt
from tensorlab.backends.native.writer import Register

TOTAL: dict[str, Callable[..., Register]] = {
    "math.exp": exponentials.exp,
    "math.log": exponentials.log,
    "math.tanh": exponentials.tanh,
}

SINGLE: dict[str, Callable[..., Register]] = {"math.erf": gaussian.erf, "math.erfc": gaussian.erfc}

PARTIAL: dict[str, Callable[..., Attempt]] = {
    "math.expm1": exponentials.expm1,
    "math.log1p": exponentials.log1p,
    "math.sinh": exponentials.sinh,
    "math.cosh": exponentials.cosh,
    "math.powf": powers.power,
    "math.exp2": powers.exp2,
    "math.log2": powers.log2,
    "math.log10": powers.log10,
    "math.sin": trigonometry.sin,
    "math.cos": trigonometry.cos,
    "math.tan": trigonometry.tan,
    "math.asin": trigonometry.asin,
    "math.acos": trigonometry.acos,
    "math.atan": trigonometry.atan,
    "math.atan2": trigonometry.atan2,
}
