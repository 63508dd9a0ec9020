"""The two ensembles and the list model, with their kernels."""
