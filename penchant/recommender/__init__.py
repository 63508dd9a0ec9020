"""Answers by id, from a model and all that has happened since. Nothing here does I/O."""
