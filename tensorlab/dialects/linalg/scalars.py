"""The arithmetic in the bodies of named ops, where the operands' type decides which op a function is."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.ir import Builder, ComplexType, FloatType, IntegerType, Type, Value, VerifyError, i1, index, listed


class Function(NamedTuple):
    """Its op on each kind of number, where it has one."""

    doc: str
    float: str = ""
    integer: str = ""
    boolean: str = ""
    complex: str = ""


UNARY = {
    "exp": Function("The exponential of", "math.exp"),
    "log": Function("The natural logarithm of", "math.log"),
    "abs": Function("The absolute value of", "math.absf"),
    "ceil": Function("The ceiling of", "math.ceil"),
    "floor": Function("The floor of", "math.floor"),
    "negf": Function("The negation of", "arith.negf"),
    "reciprocal": Function("One divided by", "arith.divf"),
    "round": Function("The whole number nearest to", "math.round"),
    "sqrt": Function("The square root of", "math.sqrt"),
    "rsqrt": Function("One divided by the square root of", "math.rsqrt"),
    "square": Function("The square of", "arith.mulf"),
    "tanh": Function("The hyperbolic tangent of", "math.tanh"),
    "erf": Function("The error function of", "math.erf"),
}
BINARY = {
    "add": Function("The sum of", "arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": Function("The difference of", "arith.subf", "arith.subi", "", "complex.sub"),
    "mul": Function("The product of", "arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": Function("The quotient of", "arith.divf", "arith.divsi", "", "complex.div"),
    "div_unsigned": Function("The unsigned quotient of", "", "arith.divui"),
    "max_signed": Function("The larger of", "arith.maximumf", "arith.maxsi", "arith.maxsi"),
    "min_signed": Function("The smaller of", "arith.minimumf", "arith.minsi", "arith.minsi"),
    "max_unsigned": Function("The unsigned larger of", "", "arith.maxui"),
    "min_unsigned": Function("The unsigned smaller of", "", "arith.minui"),
    "powf": Function("The first to the power of the second, for", "math.powf"),
}
TERNARY = {"select": Function("The second where the first is true, and else the third, for", "arith.select")}

FUNCTIONS = {**UNARY, **BINARY, **TERNARY}


def arity(function: str) -> int:
    return 1 if function in UNARY else 2 if function in BINARY else 3


class Scalars:
    """Builds a body. `scalars("add", x, y)` applies one of the `FUNCTIONS`."""

    def __init__(self, builder: Builder, unsigned: bool) -> None:
        """`unsigned` is how its casts read integers."""
        self.builder, self.unsigned = builder, unsigned

    def __call__(self, function: str, *operands: Value) -> Value:
        type, row = operands[-1].type, FUNCTIONS[function]
        by_class = {
            FloatType: row.float,
            IntegerType: row.boolean if type is i1 else row.integer,
            ComplexType: row.complex,
        }
        name = row.float if function in TERNARY else by_class.get(type.__class__)
        if not name or any(each.type is not type for each in operands[-2:]):
            raise VerifyError(f"cannot compute {function} on {listed(each.type for each in operands)}.")
        if function == "reciprocal":
            operands = self.builder.constant(1, type), *operands
        return self.builder.create(name, operands * 2 if function == "square" else operands).result

    def cast(self, value: Value, type: Type) -> Value:
        if (source := value.type) is type:
            return value
        match source, type:
            case ComplexType(), ComplexType(part):
                halves = self.builder.complex.re(value), self.builder.complex.im(value)
                return self.builder.create("complex.create", [self.cast(x, part) for x in halves], results=type).result
            case FloatType() | IntegerType(), ComplexType(part):
                real = self.cast(value, part)
                return self.builder.create(
                    "complex.create", [real, self.builder.constant(0, part)], results=type
                ).result
        if (name := self._conversion(source, type)) is None:
            raise VerifyError(f"cannot convert its elements from {source} to {type}.")
        return self.builder.create(f"arith.{name}", [value], results=type).result

    def _conversion(self, source: Type, target: Type) -> str | None:
        sign = "ui" if self.unsigned else "si"
        match source, target:
            case IntegerType(), IntegerType():
                return f"ext{sign}" if target.width > source.width else "trunci"
            case FloatType(), FloatType():
                return "extf" if target.width > source.width else "truncf"
            case IntegerType(), FloatType():
                return f"{sign}tofp"
            case FloatType(), IntegerType():
                return f"fpto{sign}"
        return "index_cast" if source is index and isinstance(target, IntegerType) else None
