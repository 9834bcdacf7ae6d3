"""Deciding terms with z3."""
