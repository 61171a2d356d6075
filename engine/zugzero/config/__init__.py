"""Settings tables, their defaults and TOML files. This package imports no Numba."""
