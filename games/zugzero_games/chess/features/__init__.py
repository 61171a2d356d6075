"""The inputs of a sparse chess net. `sets.py` defines them; the other modules compute them."""
