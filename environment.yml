# The full environment: lfan, detectron2 (which is not on PyPI) and Java (for METEOR).
#   conda env create -f environment.yml && conda activate lfan
name: lfan
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  # detectron2 is compiled against one PyTorch, so conda supplies all three.
  - pytorch>=2.10
  - torchvision
  - detectron2=0.6
  - openjdk>=11
  - pip
  - pip:
      - -e .[all]
