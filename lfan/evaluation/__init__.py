"""From a model and a manifest to captions, scores, baselines and a verdict."""
