"""The `native` backend: loop nests compiled with LLVM, exactly as scheduled, and called directly or from JAX.

`preparation` reads a function as statements, and `kernels` writes LLVM IR for it: `statements` for control flow, with
`vectors` and `threads` for the marks, and `values` for expressions. `engine` compiles that and links it to
`runtime`. `direct` calls it on NumPy arrays, and `xla` under JAX's transformations.

One kernel serves both kinds of call: only `runtime/python.ll` and `runtime/xla.ll` know the caller. Python handles
signals only on its main thread, so a timer sets a flag that long loops read, and the kernel then takes the GIL for a
moment to ask. There are no complex numbers here: `loops/pairs.py` has split each variable and array in two.
"""
