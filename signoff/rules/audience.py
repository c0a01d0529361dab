"""For whom a review waits, as labels that an index can hold.

`Rights.awaited` says the same of one person and one review. A list cannot ask that of each.
"""

from collections.abc import Iterator

from signoff.reviews import ballots
from signoff.reviews.profiles import Profile
from signoff.rules.people import ADMIN, Person
from signoff.rules.standing import ASK_USER, Need, Standing
from signoff.text import folded


def labels(standing: Standing) -> Iterator[str]:
    """Yield the labels that say for whom the review waits, to be matched by `labels_for_person`."""
    review, waiting = standing.review, standing.waiting
    broken = any(need.error for need in standing.needs)  # so it waits for whoever can reject it
    actions = ballots.ballot_of(review).original.actions
    if broken or any(a.name == ASK_USER for n in waiting for a in actions[n.position :][:1]):
        yield from (f"for {folded(name)}" for name in review.requesters)

    def barred(need: Need) -> set[Profile]:
        voted = (*need.earlier, *need.voters) if need.missing else ()
        return set() if broken else {*need.bars(review), *(review.profile(v.name) for v in voted)}

    needs = standing.needs if broken or not waiting else waiting
    for need in needs:
        named = (
            name for name in need.deciders.people if not any(b.goes_by(name) for b in barred(need))
        )
        yield from (f"for {name}" for name in named)
    for role in {ADMIN, *(role for need in needs for role in need.deciders.roles)}:
        if role == ADMIN and (broken or standing.lacks_named_people):
            yield f"role {role}"
        elif open_to := [need for need in needs if need.deciders.include(Person("", (role,)))]:
            yield f"role {role}"
            sets = (
                {n for each in barred(need) for n in _identity_labels(each)} for need in open_to
            )
            yield from (f"not {role} {name}" for name in set.intersection(*sets))


def named_in(standing: Standing) -> set[str]:
    """Return the people whom the rules name, who may read the thread though they have no role."""
    people = {name for need in standing.needs for name in need.deciders.people}
    return people - set(standing.review.requesters)


def labels_for_person(you: Person) -> list[tuple[str, list[str]]]:
    """Return the `(label, excluded labels)` pairs that find a person's reviews.

    A review waits for them if it has any one label, and none of those excluded beside it.
    """
    names = [f"name {folded(you.name)}"]
    if you.id:
        names += [f"id {you.id}", *(f"bare {folded(alias)}" for alias in you.aliases)]
    else:
        names += [f"alias {folded(you.name)}"]
    by_role = [(f"role {role}", [f"not {role} {name}" for name in names]) for role in you.roles]
    return [(f"for {folded(you.name)}", []), *by_role]


def _identity_labels(person: Profile) -> list[str]:
    """Return a person's labels. Matched with `labels_for_person`, they act as `Profile.may_be`."""
    name = folded(person.name)
    if not person.id:
        return [f"name {name}", f"bare {name}"]
    return [f"name {name}", f"id {person.id}", *(f"alias {folded(a)}" for a in person.aliases)]
