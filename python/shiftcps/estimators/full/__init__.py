"""Full conformal systems for ridge regression."""
