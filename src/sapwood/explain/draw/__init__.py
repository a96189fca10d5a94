"""Pictures of trees, and plots of models."""
