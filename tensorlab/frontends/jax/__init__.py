"""From a JAX function to StableHLO. Start at `importing.py`.

Before JAX lowers the function, `marking` and `varying` preserve its derivative rules, and `captured` sets its large
arrays aside. `text` reads the result. `pickling` is for the metadata, and `advice` for the commonest mistakes.
"""
