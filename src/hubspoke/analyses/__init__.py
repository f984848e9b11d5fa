"""Predictions and vectors to result rows: scores, controls, comparisons and verdicts."""
