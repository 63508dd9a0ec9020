"""From a request to an endpoint's arguments, and from its result or error to a response."""
