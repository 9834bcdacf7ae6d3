"""The `math` dialect: the functions of a C maths library, and a few on the bits of integers."""

from tensorlab.dialects.math import floats, integers
from tensorlab.dialects.math.dialect import math
