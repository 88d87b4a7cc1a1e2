# The packaged recipe, under a path. Its settings are in lfan/config/recipes/paper-detectron2.yaml.
base: paper-detectron2
