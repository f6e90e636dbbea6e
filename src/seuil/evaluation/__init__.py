"""The main entry points, `evaluate` and `compare`, and the results that they return."""
