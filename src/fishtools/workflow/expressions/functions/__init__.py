"""The functions and methods of expressions. `table` defines them, and the other modules do their work."""
