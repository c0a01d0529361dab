"""Read-only views: actions, conversations, diffs and graphs."""
