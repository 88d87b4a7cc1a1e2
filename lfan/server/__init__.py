"""What `lfan serve` runs: HTTP in one thread, and the model in another. It needs the `serve` extra."""
