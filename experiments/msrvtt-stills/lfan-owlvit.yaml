# lfan.yaml on X-CLIP's frames and OWL-ViT's regions, whose embeddings lie in spaces shared with text.
base: lfan.yaml
data:
  store: stores/stills-owlvit
recipe: ../../features/recipes/stills-owlvit.yaml
