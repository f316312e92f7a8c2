"""Changes to a project: staging one, configuring, maintenance, and the files that fst writes for a start."""
