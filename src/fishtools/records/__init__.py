"""Run records: one pipeline from events to events.jsonl, run.md and result.json, and reading them back."""
