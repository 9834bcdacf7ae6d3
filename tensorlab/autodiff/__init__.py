"""Reverse-mode differentiation, from IR to IR. `tensorlab.gradients` chooses among the methods."""
