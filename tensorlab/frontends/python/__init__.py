"""Reading a Python function's source. Start at `entry.py`, then `statements.py`."""
