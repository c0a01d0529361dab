"""The forms: decisions, their fields, and state edits."""
