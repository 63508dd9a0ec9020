"""The data API, a router for each resource."""
