"""Batched inference backends."""
