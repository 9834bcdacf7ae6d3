"""The passes that read a function as statements, change them and write them back."""
