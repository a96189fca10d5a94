"""Change a fitted tree by hand, and make the same changes again on other rows."""
