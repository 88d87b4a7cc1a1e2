"""Caption files, with a reader for each layout."""
