"""Photos and texts to scores. `model.py` says what a model is, and `kinds.py` opens one."""
