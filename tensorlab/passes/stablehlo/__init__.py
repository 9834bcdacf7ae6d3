"""Optimisations of StableHLO programs."""
