"""Answering `Signoff()` about a tool call. Whatever may run is on the trail first."""

from dataclasses import replace

from signoff.errors import Invalid
from signoff.ledger import calls, grants, reviews, trail
from signoff.ledger.calls import StoredCall
from signoff.ledger.database import Transaction
from signoff.reviews import Preview, Reject, Review, ballots, comparison, serialization
from signoff.reviews.decisions import identical
from signoff.reviews.events import DecidedAction, Event
from signoff.reviews.json_values import Json
from signoff.reviews.ledger_notes import Notes
from signoff.rules import Policy, Standing, grant_rules
from signoff.rules.calls import Ending, Permit, Proposed, permit_for, skipping
from signoff.runtime import runs
from signoff.runtime.thread_rows import row_of
from signoff.service import policy_changes
from signoff.service.context import Service
from signoff.service.tasks import with_task

_STATES: dict[str, calls.State] = {"run": "started", "skip": "skipped"}


async def ask(service: Service, proposed: Proposed, *, in_process: bool = False) -> Permit:
    """Say whether a proposed call may run, must pause, is skipped or is a replay."""
    policy = await policy_changes.load_and_record(service)
    if not policy or policy.stands_aside:
        return Permit("unguarded")
    metadata, task = await _read_run_context(service, proposed, policy)
    review = task.on(proposed.as_review(str(metadata.get("graph_id", ""))), ())
    if in_process and service.alone:
        service.graphs_asking.add(review.graph)
    return await service.ledger.write(
        _issue_permit, proposed, policy, ballots.attach_requesters(review, metadata)
    )


async def end(service: Service, thread_id: str, key: str, ending: Ending) -> None:
    """Record how a call that was started has ended."""

    def note(tx: Transaction) -> None:
        known = calls.get(tx, thread_id, key)
        if not known or known.state != "started":
            raise Invalid("That call has not been started, or has ended already.")
        calls.put(tx, thread_id, key, replace(known, state=ending))
        entry = trail.get(tx, known.entry) if known.entry and ending != "paused" else None
        if known.entry and entry and entry.result:  # its decision's run had paused before this end
            found = comparison.reported(entry.actions[0].name, failed=ending == "failed")
            kind = "run.failed" if found.words else "run.finished"
            trail.amend(tx, known.entry, kind, result=found.words or "success", unknown=False)

    await service.ledger.write(note)


async def _read_run_context(
    service: Service, proposed: Proposed, policy: Policy
) -> tuple[Json, Notes]:
    """Fetch the thread's metadata and the task's settings.

    They come from the server: what a graph finds in its configuration, its caller may have put
    there.
    """
    run = proposed.thread_id, proposed.run_id, policy.reads_runs
    if not (known := service.runs_asking.get(run)):
        metadata, task = (await row_of(service.client, proposed.thread_id))["metadata"], Notes()
        if policy.reads_runs:
            task = with_task(
                task, await runs.list_runs(service.client, proposed.thread_id), metadata
            )
        known = service.runs_asking[run] = metadata, task
    return known


def _issue_permit(tx: Transaction, proposed: Proposed, policy: Policy, review: Review) -> Permit:
    """Decide a call's permit, and store its state.

    An earlier decision on the call comes first, whatever the rules say by now.
    """
    where = proposed.thread_id, proposed.key
    known = calls.get(tx, *where)
    permit = known and _permit_from_record(tx, proposed, known)
    if not (known and permit):
        given = tuple(grants.for_threads(tx, [proposed.thread_id])) if policy.allows_grants else ()
        judge = policy if given else replace(policy, people=())  # a team may be large
        permit, known = _permit_from_rules(
            tx, proposed, judge.standing(replace(review, grants=given))
        )
    calls.put(tx, *where, replace(known, state=_STATES.get(permit.verdict, known.state)))
    return permit


def _permit_from_record(tx: Transaction, proposed: Proposed, known: StoredCall) -> Permit | None:
    """Return the permit that a call's stored decision gives.

    None for a call that has never paused, and that comes with other arguments now.
    """
    entry = trail.get(tx, known.entry) if known.entry else None
    if not entry or (known.state == "decided" and not _stands(entry)):
        return Permit("pause")
    decided, has_paused = entry.actions[0], bool(entry.review_id)
    if not (has_paused or identical(decided.proposed, proposed.call.args)):
        return None
    if has_paused and proposed.held and known.state == "decided":
        return Permit("pause")  # the run that answers it comes next
    permit = permit_for(proposed.call, decided, _preview_of(tx, entry))
    if permit.verdict == "run" and known.state not in ("decided", "paused"):
        permit = Permit("replay")
    return replace(permit, has_paused=has_paused)


def _stands(entry: Event) -> bool:
    """Whether a decision still holds. One whose delivery failed leaves its review waiting."""
    going = entry.outcome == "admitted" and not entry.unknown
    return bool(entry.actions) and (going or entry.outcome == "applied")


def _preview_of(tx: Transaction, entry: Event) -> Preview | None:
    row = reviews.get(tx, entry.review_id) if entry.review_id else None
    return (
        ballots.ballot_of(serialization.loads(Review, row.review)).original.actions[0].preview
        if row
        else None
    )


def _permit_from_rules(
    tx: Transaction, proposed: Proposed, standing: Standing
) -> tuple[Permit, StoredCall]:
    call, review, denial = proposed.call, standing.review, standing.denials.get(0)
    if not (denial or standing.met):
        return Permit("pause"), StoredCall("waiting")
    action = DecidedAction(call.name, "approve", call.args, call.args, outcome="approve")
    rules = [denial] if denial else list({need.rule: None for need in standing.needs})
    entry = Event("standing approval", "applied", rules[0].label, False, proposed.thread_id)
    permit = Permit("run", args=call.args, proposed=call.args, preview=proposed.preview)
    if denial:
        action = DecidedAction(call.name, "reject", call.args, None, denial.deny, outcome="denial")
        entry = replace(entry, kind="denial")
        permit = skipping(call, Reject(denial.deny, cause="denial"))
    entry = replace(
        entry.on(review.graph, review.requesters).labelled(review.profiles),
        actions=(replace(action, call_id=call.id),),
        rules=tuple(rule.summary for rule in rules),
        agent=proposed.agent,
    )
    if standing.grants and not denial:
        entry = grant_rules.credited(entry, standing)
    return permit, StoredCall("decided", trail.add(tx, entry, "" if denial else "call.allowed"))
