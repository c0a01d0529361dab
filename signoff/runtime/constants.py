"""Our keys in a thread's metadata, and the server's words that several modules need."""

# Set by a repair. The first can be searched for; the second says which failure it is about.
REPAIRED, FAILED_RUN = "signoff_repaired", "signoff_failed_run"
# Set on a copy of a thread while a desk works on it. Nothing on such a copy is a review.
REHEARSAL = "signoff_rehearsal"
ORIGIN = "signoff_origin"
UNFINISHED = ("pending", "running")  # the statuses of a run
