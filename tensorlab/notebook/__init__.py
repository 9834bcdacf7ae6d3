"""The magics that `%load_ext tensorlab` adds to IPython."""

from __future__ import annotations

from typing import Any

from tensorlab.notebook.magics import TensorMagics


def load_ipython_extension(shell: Any) -> None:
    shell.register_magics(TensorMagics)
