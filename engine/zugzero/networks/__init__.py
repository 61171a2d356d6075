"""Net files, the families of nets, and their inference."""
