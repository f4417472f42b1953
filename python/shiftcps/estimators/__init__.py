"""scikit-learn estimators, one technique a file."""
