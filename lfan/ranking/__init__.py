"""From what a search found to ranked captions. Nothing here needs torch, so exported models share it."""
