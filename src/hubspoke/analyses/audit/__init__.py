"""The analyses of ready-made models. `layer_plan.py` picks the items to look into."""
