"""The agents' tools. One that cannot do its job raises `ToolException` with the reason."""
