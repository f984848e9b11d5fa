"""What an audit sees inside a model. `plan.py` says on which items."""
