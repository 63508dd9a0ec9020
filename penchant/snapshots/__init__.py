"""Trained models on disk: immutable, checksummed, and mapped into memory."""
