"""From a JAX function to StableHLO. Start at `importing.py`."""
