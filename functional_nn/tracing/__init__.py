"""What a model's trace says of its structure. No other code reads jaxprs."""
