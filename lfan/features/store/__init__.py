"""The feature store: a folder for each stream, of HDF5 shards that never change once written."""
