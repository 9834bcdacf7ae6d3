"""Optimisations of StableHLO programs.

Each pass is a module. Two more serve several of them: `views.py` reads a chain of transposes and reshapes as strides,
and `parts.py` says which box of each operand a box of a result needs.
"""
