"""Works out what the reading routes return."""
