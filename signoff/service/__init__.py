"""The only writer. Every door makes an `Attempt`, and calls one of the functions in `decisions`."""
