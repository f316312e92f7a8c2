"""What a step does. Each kind is one module, and one line in `table`."""
