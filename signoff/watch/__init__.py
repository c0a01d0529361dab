"""Notifications, deadlines and standing approvals: one loop on the desk."""

from signoff.watch.loop import Watcher

__all__ = ["Watcher"]
