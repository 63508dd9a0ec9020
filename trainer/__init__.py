"""Fitting, tuning and evaluating models, and the loop that publishes them."""
