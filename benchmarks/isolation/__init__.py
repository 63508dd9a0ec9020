"""What heavy and careless clients cost the other callers of a worker."""
