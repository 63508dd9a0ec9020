"""Measurements. docs/benchmarks.md lists the commands."""
