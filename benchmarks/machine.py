"""The machine and the versions that the figures are from. It needs Linux."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

PACKAGES = {"JAX": "jax", "NumPy": "numpy", "Numba": "numba", "ONNX Runtime": "onnxruntime", "xDSL": "xdsl"}

name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
versions = ", ".join(f"{title} {version(package)}" for title, package in PACKAGES.items())
print(f"The machine has {len(os.sched_getaffinity(0))} cores ({name[1] if name else platform.machine()}).", end=" ")
print(f"It runs Python {platform.python_version()}, with {versions}.")
