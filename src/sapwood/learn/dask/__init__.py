"""Fit and predict on Dask's partitions, each where it lies."""
