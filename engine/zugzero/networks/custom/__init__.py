"""A user's torch module or batched function as a net."""
