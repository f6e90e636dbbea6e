"""What the metrics hide: calibration, distribution, errors by feature, drift, and findings."""
