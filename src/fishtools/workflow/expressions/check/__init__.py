"""From the source of an expression to its shape, its reads and its program. No run needs this."""
