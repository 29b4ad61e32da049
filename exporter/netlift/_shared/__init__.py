"""What the agent and the estimator must do alike: classifying, redacting, and the variants format."""
