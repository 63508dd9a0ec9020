"""Measurements. Each module runs as `python -m benchmarks.NAME DATA_FOLDER`; see docs/benchmarks.md."""
