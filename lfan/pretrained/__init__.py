"""Published models: fetching their files, verifying them, and loading those that chat."""
