"""What `%load_ext tensorlab` adds to IPython: the magics, and Tab and Shift-Tab inside them."""

from __future__ import annotations

from typing import Any

from tensorlab.notebook.kernel import assist
from tensorlab.notebook.magics import TensorMagics


def load_ipython_extension(shell: Any) -> None:
    shell.register_magics(TensorMagics)
    assist(shell)
