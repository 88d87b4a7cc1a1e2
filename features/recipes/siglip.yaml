# The packaged recipe, under a path. Its settings are in lfan/config/recipes/siglip.yaml.
base: siglip
