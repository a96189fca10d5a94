"""Send rows down fitted trees, for answers, SHAP values and importances."""
