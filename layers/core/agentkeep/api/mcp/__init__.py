"""The Model Context Protocol endpoint. Each tool makes requests of the ordinary routes, with the caller's token."""
