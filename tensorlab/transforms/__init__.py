"""Passes that span ops or dialects. Each registers its name when its module is imported."""
