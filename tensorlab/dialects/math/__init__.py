"""The `math` dialect: the functions of a C maths library, and a few on the bits of integers."""

from tensorlab.dialects._scalars.table import attach_rows
from tensorlab.dialects.math import floats, integers
from tensorlab.dialects.math.dialect import math

attach_rows(math)
