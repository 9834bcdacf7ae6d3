"""Following symbols from some ops."""

import tensorlab as tl
from tensorlab.ir.uses import symbols_reached

CALLS = """
func.func @main(%c: i1) {
  scf.if %c {
    func.call @even() : () -> ()
  }
  return
}
func.func @odd() {
  func.call @even() : () -> ()
  return
}
func.func @even() {
  func.call @odd() : () -> ()
  return
}
func.func @unused() {
  return
}
"""


def test_symbols_are_reached_through_regions_and_recursion_each_once():
    module = tl.parse(CALLS)
    assert [op.symbol for op in symbols_reached([module["main"]], module.symbols.get)] == ["even", "odd"]
