"""What tensorlab adds to the Jupyter server: a step in exports to HTML. It is loaded only when one is made."""

from __future__ import annotations

from typing import Any


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.config.HTMLExporter.preprocessors.append(f"{__name__}.export.Views")
