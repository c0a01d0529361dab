"""Slack: a card as its blocks, its API, and what it sends back. It needs `signoff[slack]`."""
