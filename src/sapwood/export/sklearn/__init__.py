"""Convert models to scikit-learn's, and back."""
