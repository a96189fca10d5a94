"""Cut a tree back, and choose how far."""
