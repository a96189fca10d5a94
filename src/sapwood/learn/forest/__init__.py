"""What a forest learns from the rows that each tree did not draw."""
