"""Fast paths, each beside the plain form that it is tested against."""
