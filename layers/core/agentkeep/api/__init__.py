"""The HTTP interface. API Gateway and the local server call the same handler."""
