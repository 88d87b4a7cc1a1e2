# The packaged base, under a path. Its settings are in lfan/config/bases/msvd.yaml.
base: msvd
