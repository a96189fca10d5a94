"""The report: one HTML file about a fitted model."""
