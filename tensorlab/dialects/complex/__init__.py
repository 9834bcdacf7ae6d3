"""The `complex` dialect: arithmetic on single complex numbers."""

from tensorlab.dialects.complex import functions
from tensorlab.dialects.complex.dialect import dialect
