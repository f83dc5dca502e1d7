"""Changes that are not saved, kept by the service because the container that made them will vanish."""
