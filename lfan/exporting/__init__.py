"""Writing a model in a form that runs without lfan's training code: ONNX, or a transformers folder."""
