"""The training loop. It is handed a model, objectives and batches, and knows nothing of files."""
