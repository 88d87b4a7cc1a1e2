"""What training leaves on disk: the model folder, the run around it, and the upgrade of older ones."""
