# The packaged recipe, under a path. Its settings are in lfan/config/recipes/clip.yaml.
base: clip
