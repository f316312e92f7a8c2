"""The command line. It parses and presents; the rules are in the application."""
