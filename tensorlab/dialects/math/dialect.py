"""The dialect itself."""

from tensorlab.ir import Dialect

math = Dialect("math", "Mathematical functions, on numbers and on each element of a tensor.")
