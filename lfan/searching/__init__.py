"""Finding the shots of a library that match a sentence."""
