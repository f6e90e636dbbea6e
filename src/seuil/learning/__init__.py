"""Training for a rare class: the default model, balancing, the threshold and the model file."""
