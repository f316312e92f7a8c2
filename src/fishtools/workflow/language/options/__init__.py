"""How a step does it. Each option wraps the step's call, and is one module and one line in `table`."""
