# The packaged base, under a path. Its settings are in lfan/config/bases/lfan-small.yaml.
base: lfan-small
