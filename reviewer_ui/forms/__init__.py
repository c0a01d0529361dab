"""What is filled in: decisions, their fields, and state edits."""
