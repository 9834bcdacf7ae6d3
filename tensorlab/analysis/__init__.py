"""Facts about a program that passes and views ask for."""
