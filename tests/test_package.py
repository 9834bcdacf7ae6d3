import pkgutil
import subprocess
import sys

import tensorlab as tl


def test_importing_and_rewriting_load_nothing_heavy():
    code = """
import sys, tensorlab as tl
tl.ops(), tl.passes(), tl.apply(tl.parse("%c = stablehlo.constant dense<1> : tensor<i32>"), "canonicalize")
print(*(name for name in ("jax", "llvmlite", "graphviz", "pygraphviz", "IPython", "ipywidgets") if name in sys.modules))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


def test_no_submodule_hides_a_public_name():
    assert {module.name for module in pkgutil.iter_modules(tl.__path__)}.isdisjoint(tl.__all__)


def test_every_public_name_is_documented():
    assert [name for name in tl.__all__ if not getattr(tl, name).__doc__] == []
