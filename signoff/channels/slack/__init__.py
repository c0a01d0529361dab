"""Slack: rendering and posting cards, and parsing clicks on them. It needs `signoff[slack]`."""
