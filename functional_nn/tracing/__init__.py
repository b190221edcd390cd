"""What a model's trace says of its structure."""
