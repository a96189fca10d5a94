"""A model as Python."""
