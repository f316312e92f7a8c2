"""Expressions: `scanning` finds them, `check` makes programs of them, and `evaluating` runs those."""
