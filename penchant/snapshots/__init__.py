"""Trained models on disk: immutable, checksummed, and copied into memory that workers share."""
