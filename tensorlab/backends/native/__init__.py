"""The `native` backend: loop nests compiled with LLVM, exactly as scheduled, and called directly or from JAX.

`preparation` reads a function as statements, and `kernels` writes LLVM IR for it: `statements` for control flow, with
`vectors` and `threads` for the marks, and `values` for expressions. `engine` compiles that and links it to
`runtime`. `direct` calls it on NumPy arrays, and `xla` under JAX's transformations.
"""
