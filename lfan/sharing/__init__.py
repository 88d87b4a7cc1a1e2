"""Putting a model on the Hugging Face Hub. Loading one is in lfan/checkpoint/finding.py."""
