"""The steps of a schedule. Each is a function from one `Draft` to the next."""
