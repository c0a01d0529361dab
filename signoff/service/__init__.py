"""The only writer. Every entry point makes an `Attempt`, and calls a function in `decisions`."""
