"""Programs in: from JAX and from files."""
