"""Scoring, fold-in and top-K search on arrays. Nothing here does I/O."""
