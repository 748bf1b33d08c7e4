"""Ray Train with DeepSpeed."""
