"""Who may decide what. Pure: the service enforces these, and clients explain them."""

from signoff.rules.automatic_decisions import decide_by_rule
from signoff.rules.callers import Caller
from signoff.rules.people import Person
from signoff.rules.policy import Policy
from signoff.rules.rights import RefusalReason, Rights
from signoff.rules.rule import Rule
from signoff.rules.standing import Need, Standing
from signoff.rules.verdicts import Counted, Intent, Refusal, Settled, decide

__all__ = [
    "Caller",
    "Counted",
    "Intent",
    "Need",
    "Person",
    "Policy",
    "Refusal",
    "RefusalReason",
    "Rights",
    "Rule",
    "Settled",
    "Standing",
    "decide",
    "decide_by_rule",
]
