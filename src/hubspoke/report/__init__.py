"""Draws a run's page, figures and tables, from the run's folder alone."""
