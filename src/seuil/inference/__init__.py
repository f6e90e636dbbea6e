"""How sure a figure is: intervals, resampling and paired comparison."""
