"""Model diagnostics: calibration, the distribution of scores, error analysis and findings."""
