# Regions as wide as the paper's, 36 × 2048. Needs the environment from environment.yml.
base: paper
streams:
  regions: {type: detectron2, model: COCO-Detection/faster_rcnn_R_101_C4_3x.yaml, regions: 36}
