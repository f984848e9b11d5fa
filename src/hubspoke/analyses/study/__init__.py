"""The paper's tables and figures, and the verdicts on trained hubs."""
