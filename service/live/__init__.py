"""A worker's view of the data and the model, kept up to date with the database."""
