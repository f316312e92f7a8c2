"""The check: from a workflow file to a plan, or to every problem at once."""
