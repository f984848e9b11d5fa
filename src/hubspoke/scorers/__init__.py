"""Photos and texts to scores: a hub with its probe, and the blind rules."""
