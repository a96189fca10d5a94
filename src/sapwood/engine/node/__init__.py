"""Hold the node that is being searched: its state, its statistics, its criterion and its partition."""
