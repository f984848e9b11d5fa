"""What a model is asked for, and the forms of its answers."""
