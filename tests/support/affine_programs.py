"""Affine programs that between them use every op and form, each with arguments and its answer in plain Python."""

import numpy as np

ARITHMETIC = """
func.func @f(%x: index, %n: index) -> (index, index, index, index, index) {
  %floor = affine.apply affine_map<(x)[n] -> (x floordiv n)>(%x)[%n]
  %ceil = affine.apply affine_map<(x)[n] -> (x ceildiv n)>(%x)[%n]
  %mod = affine.apply affine_map<(x)[n] -> (x mod n)>(%x)[%n]
  %min = affine.min affine_map<(x, y)[n] -> (x + y - n, x + 1, x + 2, 2)>(%floor, %mod)[%n]
  %max = affine.max affine_map<(x)[n] -> (x * n, -x, 1, 3)>(%ceil)[%n]
  return %floor, %ceil, %mod, %min, %max : index, index, index, index, index
}"""

BAND = """
func.func @f(%a: memref<6x6xf32>, %n: index) -> f32 {
  %zero = arith.constant 0.0 : f32
  %sum = affine.for %i = 0 to %n iter_args(%outer = %zero) -> (f32) {
    %row = affine.for %j = max affine_map<(i) -> (0, i - 2)>(%i) to min affine_map<(i)[n] -> (n, i + 3)>(%i)[%n]
        step 2 iter_args(%inner = %outer) -> (f32) {
      %x = affine.load %a[%i, symbol(%n) - %j - 1] : memref<6x6xf32>
      %next = affine.if affine_set<(i, j) : ((i + j) mod 2 == 0, j >= 1)>(%i, %j) -> f32 {
        %more = arith.addf %inner, %x : f32
        affine.yield %more : f32
      } else {
        affine.yield %inner : f32
      }
      affine.if affine_set<(i) : (i <= 1)>(%i) {
        affine.store %next, %a[5, %j] : memref<6x6xf32>
      }
      affine.yield %next : f32
    } {note}
    affine.yield %row : f32
  }
  return %sum : f32
}"""

GRID = """
func.func @f(%a: memref<4x6xi32>, %n: index) -> (i32, i32, f32, f32, i32) {
  %r:4 = affine.parallel (%i, %j) = (max(1, symbol(%n) - 4), 0) to (4, min(symbol(%n), 6)) step (1, 2)
      reduce ("addi", "andi", "maximumf", "mulf") -> (i32, i32, f32, f32) {
    %x = affine.load %a[%i, %j] : memref<4x6xi32>
    %y = arith.sitofp %x : i32 to f32
    affine.yield %x, %x, %y, %y : i32, i32, f32, f32
  }
  %once = affine.parallel () = () to () reduce ("assign") -> i32 {
    %x = affine.load %a[1, 1] : memref<4x6xi32>
    affine.yield %x : i32
  }
  return %r#0, %r#1, %r#2, %r#3, %once : i32, i32, f32, f32, i32
}"""


def _arithmetic(x, n):
    floor, ceil, mod = x // n, -(-x // n), x % n
    return [floor, ceil, mod, min(floor + mod - n, floor + 1, 2), max(ceil * n, -ceil, 3), x, n]


def _band(a, n):
    a, total = a.copy(), 0.0
    for i in range(n):
        for j in range(max(0, i - 2), min(n, i + 3), 2):
            total += a[i, n - j - 1] if (i + j) % 2 == 0 and j >= 1 else 0
            if i <= 1:
                a[5, j] = total
    return [total, a, n]


def _grid(a, n):
    part = a[max(1, n - 4) :, :n:2]
    largest = part.astype(float).max(initial=-np.inf)
    return [part.sum(), np.bitwise_and.reduce(part, None), largest, part.astype(float).prod(), a[1, 1], a, n]


PROGRAMS = {
    "arithmetic": (ARITHMETIC, _arithmetic, [(x, n) for x in (-7, -6, 0, 5, 6) for n in (1, 3)]),
    "band": (BAND, _band, [(np.arange(36, dtype=np.float32).reshape(6, 6), n) for n in (0, 3, 6)]),
    "grid": (GRID, _grid, [(np.arange(24, dtype=np.int32).reshape(4, 6) | 1, n) for n in (0, 3, 6)]),
}
