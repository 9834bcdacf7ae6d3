"""The frameworks that tensorlab imports from, which are installed only on request."""

from __future__ import annotations

from importlib.util import find_spec

from tensorlab.ir import Error


def require_extra(name: str) -> None:
    """The extra and the package that it installs have the same name."""
    if find_spec(name) is None:
        raise Error(
            f"this needs the package '{name}', which is not installed. Run `pip install {name}`, "
            f'or `pip install ".[{name}]"` in a clone of tensorlab, and try again.'
        )
