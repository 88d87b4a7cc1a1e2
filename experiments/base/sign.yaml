# The packaged base, under a path. Its settings are in lfan/config/bases/sign-translation.yaml.
base: sign-translation
