"""Between captions and token ids."""
