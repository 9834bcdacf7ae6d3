"""The passes that turn Python's control flow and variables into structured SSA."""
