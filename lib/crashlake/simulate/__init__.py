"""Synthetic data with known truth, written in the agencies' formats."""
