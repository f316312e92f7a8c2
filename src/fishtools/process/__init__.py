"""Child processes: starting them, streaming their output, and ending their whole trees."""
