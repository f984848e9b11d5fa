"""Photos, boxes and texts to vectors: the encoders, their engine, and the feature store."""
