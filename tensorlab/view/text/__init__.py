"""Programs and arrays as text, coloured and cut to size."""
