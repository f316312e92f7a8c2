"""The application: the one object that the command line, the UIs and Python programs call."""
