"""Engine protocols over standard input and output."""
