"""The Python client, and the folders that it keeps in step with the service."""
