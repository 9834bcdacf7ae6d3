"""The `native` backend: loop nests compiled with LLVM, exactly as scheduled, and called from JAX."""
