"""Seeing inside a running service: logs, metrics and the live error."""
