"""Finding out what training will take, by doing a little of each of its stages."""
