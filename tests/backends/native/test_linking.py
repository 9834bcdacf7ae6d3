import subprocess
import sys

import pytest

SCATTERED = """
import mmap
import numpy as np
import tensorlab as tl

def scaled(factor):
    return tl.run(tl.parse(f'''func.func @main(%x: f32) -> f32 {{
      %factor = arith.constant {factor}.5 : f32
      %y = arith.mulf %x, %factor : f32
      return %y : f32
    }}'''), 2.0, backend="native")

scaled(0)
pairs = [[mmap.mmap(-1, size, mmap.MAP_PRIVATE, prot=0) for size in (mmap.PAGESIZE, 3 << 30)] for _ in range(20)]
plugs = [mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) for _ in range(40_000)]
for page, _ in pairs:
    page.close()
assert [scaled(n) for n in range(1, 9)] == [2 * n + 1 for n in range(1, 9)]
"""


@pytest.mark.slow
def test_code_finds_its_constants_when_the_free_pages_are_gigabytes_apart():
    """As they come to be in a long session. Code reaches its constants by 32-bit offsets."""
    done = subprocess.run([sys.executable, "-c", SCATTERED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
