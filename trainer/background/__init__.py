"""The process that decides when to train, and publishes the result."""
