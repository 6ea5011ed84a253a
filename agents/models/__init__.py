"""Provider profiles, the model client and the embedded model."""
