"""Make the passes of pruning that NumPy cannot make."""
