"""Who may decide what. Pure: the guard enforces these, and clients explain them."""

from signoff.rules.people import Person
from signoff.rules.policy import Policy
from signoff.rules.rights import Bar, Rights
from signoff.rules.rule import Rule
from signoff.rules.standing import Need, Standing

__all__ = ["Bar", "Need", "Person", "Policy", "Rights", "Rule", "Standing"]
