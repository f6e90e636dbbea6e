"""Statistical inference: confidence intervals, resampling and hypothesis tests."""
