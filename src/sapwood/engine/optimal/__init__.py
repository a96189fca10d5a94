"""Search for the tree of least loss, by branch and bound."""
