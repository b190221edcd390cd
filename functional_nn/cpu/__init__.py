"""What makes XLA fast on a CPU. Nothing here changes a result beyond its rounding."""
