"""Which op computes each arithmetic primitive, on scalars and on tensors."""

# For each primitive: its op on floats, on signed integers, on unsigned ones and booleans, and on tensors of
# integers or booleans. A tensor of floats takes the op for floats, since XLA would regroup StableHLO's.
_ROWS = """
add       arith.addf      arith.addi   arith.addi   stablehlo.add
subtract  arith.subf      arith.subi   arith.subi   stablehlo.subtract
multiply  arith.mulf      arith.muli   arith.muli   stablehlo.multiply
divide    arith.divf      arith.divsi  arith.divui  stablehlo.divide
remainder arith.remf      arith.remsi  arith.remui  stablehlo.remainder
power     math.powf       math.ipowi   -            stablehlo.power
maximum   arith.maximumf  arith.maxsi  arith.maxui  stablehlo.maximum
minimum   arith.minimumf  arith.minsi  arith.minui  stablehlo.minimum
abs       math.absf       math.absi    -            stablehlo.abs
negate    arith.negf      -            -            -
and       -               arith.andi   arith.andi   stablehlo.and
or        -               arith.ori    arith.ori    stablehlo.or
xor       -               arith.xori   arith.xori   stablehlo.xor
left      -               arith.shli   arith.shli   stablehlo.shift_left
right     -               arith.shrsi  -            stablehlo.shift_right_arithmetic
down      -               -            arith.shrui  stablehlo.shift_right_logical
select    arith.select    arith.select arith.select stablehlo.select
"""
_PRIMITIVES = {name: ops for name, *ops in map(str.split, _ROWS.strip().splitlines())}


def op_name(primitive: str, letter: str, *, on_tensors: bool) -> str:
    """`primitive` is a row of the table, or else the name of a `math` op. `letter` is the kind of the dtype."""
    if primitive not in _PRIMITIVES:
        return f"math.{primitive}"
    return _PRIMITIVES[primitive][0 if letter == "f" else 3 if on_tensors else 1 if letter == "i" else 2]
