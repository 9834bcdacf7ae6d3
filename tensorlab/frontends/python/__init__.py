"""Reading a Python function's source. Start at `values.py`, then `entry.py` and `statements.py`.

| Job | Files |
|---|---|
| A function's arguments and results | `entry`, `calls` (for `tl.jit`), `source` |
| Python's syntax | `statements`, `expressions`, `assignments`, `loops`, `iteration`, `nested`, `frame`, `liveness` |
| Variables, and where paths meet | `variables`, `unions`, `dispatch`, `choices`, `resizable`, `copies` |
| Numbers | `arithmetic`, `primitives`, `overflow`, `complexes`, `complex_ufuncs` |
| Arrays | `views`, `arrays`, `reductions`, `selections`, and where sizes vary `varying` and `formulas` |
| Built-in functions and NumPy's | `library`, `routines` |
| `tl.section` and `tl.custom_grad` | `markers`, `gradients` |
| The ops so far, and what is known of their sizes | `code`, `bounds` |
"""
