"""The passes on `nn` graphs."""
