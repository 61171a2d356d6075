"""The sparse network: embedding tables over rule-derived features."""
