"""Who may decide what. Pure: the service enforces these, and clients explain them."""

from signoff.rules.callers import Caller
from signoff.rules.enforcement import decide_by_rule
from signoff.rules.people import Person
from signoff.rules.policy import Policy
from signoff.rules.rights import Bar, Rights
from signoff.rules.rule import Rule
from signoff.rules.standing import Need, Standing
from signoff.rules.verdicts import Counted, Intent, Refusal, Settled, decide

__all__ = [
    "Bar",
    "Caller",
    "Counted",
    "Intent",
    "Need",
    "Person",
    "Policy",
    "Refusal",
    "Rights",
    "Rule",
    "Settled",
    "Standing",
    "decide",
    "decide_by_rule",
]
