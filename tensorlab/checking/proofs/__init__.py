"""Proofs: both programs run on symbols, and a solver or a normal form decides whether their results are equal."""
