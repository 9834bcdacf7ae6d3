"""Proofs: both programs run on symbols, and a solver or a normal form decides whether their results are equal.

| File | Job |
|---|---|
| `terms.py`, `symbolic.py` | Terms, and arrays of them that NumPy's functions accept. Equal terms are one object |
| `execution/` | The `reference` machine on terms, with branches, memory and poison |
| `jaxprs/` | Ops that have only a JAX rule. A large tensor gets one formula for all its elements |
| `refinement.py` | Asks where the outputs may differ |
| `reals/` | A normal form: polynomials in exponentials, roots and maxima. It proves, and never refutes |
| `solving/` | Terms for z3: bit-vectors or integers, and IEEE floats or reals |
| `cutting/` | Walks two large programs side by side, and proves each local difference from the signs that reach it |
| `rules/` | The programs that represent a rule's matches, with its guard as a precondition |
| `proof.py` | Runs each counterexample on `reference`, and says what a proof covers |
"""
