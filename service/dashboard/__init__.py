"""The dashboard and the API reference. They are static files that call the public API."""
