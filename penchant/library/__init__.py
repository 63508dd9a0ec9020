"""The I/O behind `Recommender.fit`, `save` and `load`, which needs no database."""
