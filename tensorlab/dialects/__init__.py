"""One module or folder for each dialect, imported when its name is first used.

A folder may hold a `jax_rules` module, imported only when one of its ops first runs on JAX.
Modules whose names start with an underscore are shared by several dialects.
"""
