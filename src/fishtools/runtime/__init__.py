"""What is alive in a process: the plugin set, its services, and its presence among the project's other processes."""
