"""A lab bench for tensor compilers: type or import a program, apply passes, see what changed, and run it."""

from tensorlab.ir import (
    Builder,
    Dialect,
    Error,
    Module,
    Mutator,
    Op,
    ParseError,
    RunError,
    UnsupportedError,
    Value,
    VerifyError,
    Visitor,
    structural_equal,
    structural_hash,
)
from tensorlab.syntax import parse
