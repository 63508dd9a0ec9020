"""Splits, metrics and baselines, and the gate that judges a new version by them."""
