"""Photos and texts to scores: trained hubs, ready-made and own models, and blind rules."""
