"""`memcoach proxy`: coaches the model requests that pass through it."""
