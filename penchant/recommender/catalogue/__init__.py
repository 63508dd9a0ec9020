"""The items in memory: what each is, and which pass a filter."""
