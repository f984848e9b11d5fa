"""What is computed once: the store of models' outputs, and the stages of a run."""
