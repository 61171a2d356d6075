"""Matches, game reviews, test suites, tuning and benchmarks."""
