"""The `reference` backend: one op at a time, on NumPy. Start at `interpreter.py`."""
