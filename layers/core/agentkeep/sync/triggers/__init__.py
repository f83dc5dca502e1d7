"""What starts a sync: a request, a timer or a webhook."""
