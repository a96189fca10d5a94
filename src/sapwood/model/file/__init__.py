"""The model file, and the checks on what is loaded from it."""
