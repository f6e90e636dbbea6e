"""From sales to features, studies and the values of listings."""
