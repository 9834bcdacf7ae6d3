"""From Toy, once its shapes are inferred, to loops or to StableHLO."""
