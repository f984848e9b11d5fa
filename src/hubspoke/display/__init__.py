"""Tables, figures and the look of each model, for the analyses to show their rows with."""
