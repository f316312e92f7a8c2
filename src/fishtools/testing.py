"""pytest fixtures that run an action or a workflow through the real host, with fakes for services."""
