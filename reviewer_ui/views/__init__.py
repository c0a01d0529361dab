"""What is only read: actions, conversations, diffs and graphs."""
