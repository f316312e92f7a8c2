"""JSON Schema (draft 7): what a schema says of a value, validation, and reading documents by it."""
