"""Plans what each model is asked, and computes it: here, on Ray, or as a dry run."""
