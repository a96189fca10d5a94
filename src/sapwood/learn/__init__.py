"""From a table and its targets to fitted trees, on threads or on a cluster."""
