"""The default model: boosted trees, a forest and small networks, stacked."""
