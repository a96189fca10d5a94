"""Find a node's best split, for every kind of column and test."""
