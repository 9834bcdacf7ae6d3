"""Running a program on unknown arguments, with the meanings that `reference` uses."""
