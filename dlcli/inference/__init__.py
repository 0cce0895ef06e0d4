"""Using a trained run: predictions, scores, exports and the server. TensorFlow loads only when it is needed."""
