"""From a sample to an Estimate, and from an Estimate to a saved model."""
