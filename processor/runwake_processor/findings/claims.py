"""Volume claims that are gone: `missing_volume`, and `stale_cache` where a cache is the cause.

A claim is gone if the record saw it go, if the scheduler says so, or if a working watch has
never shown it. A claim that is merely out of sight is not.
"""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any, NamedTuple

from runwake_processor.findings import remedies
from runwake_processor.findings.engine_advice import HELPER_PODS, Advice, advice_for
from runwake_processor.findings.inquiry import AFTERMATH, CLAIMS, SETTLING, Inquiry
from runwake_processor.findings.model import Finding, Row, about_run, waiting_ones
from runwake_processor.query.origins import Lifetime, Origin, origins
from runwake_processor.wording import moment


class Step(NamedTuple):
    id: str
    name: str
    pods: int


async def absent_claims(inquiry: Inquiry) -> AsyncIterator[Finding]:
    stale = []
    for row in await inquiry.rows("absent_claims", AFTERMATH, helper_pods=HELPER_PODS):
        awaited = _is_awaited(row, inquiry.now)
        if awaited:
            yield _missing_volume(row)
        if _cache_is_the_cause(row) and (awaited or _is_stale_at_the_hit(row, inquiry)):
            stale.append(row)
    makers = await origins(inquiry.reader, [_lifetime(row) for row in stale], guess=True)
    for row in stale:
        yield _stale_cache(row, makers.get(_lifetime(row)))


def _is_awaited(row: Row, now: datetime) -> bool:
    """The scheduler may see a pod a moment before the claim that was created with it."""
    since = row["blocked_since"]
    return since is not None and (row["went_at"] is not None or now - since > SETTLING)


def _cache_is_the_cause(row: Row) -> bool:
    if row["mounted"]:
        return False
    if row["step_cached"]:
        return True
    hidden_hit = row["step"] is not None and _advice(row, row["step_attempts"]).hides_cache_hits
    return bool(hidden_hit or row["cached_steps"]) and not _was_made_in_this_run(row)


def _was_made_in_this_run(row: Row) -> bool:
    created_at, went_at, began = row["claim_created_at"], row["went_at"], row["step_started_at"]
    gone_before_the_step = went_at and began and went_at < began
    return bool(created_at and created_at >= row["run_created_at"] and not gone_before_the_step)


def _is_stale_at_the_hit(row: Row, inquiry: Inquiry) -> bool:
    """No pod has asked for the claim yet, so the record of claims is the only witness."""
    if row["step"] is None or not inquiry.sees(CLAIMS, row["cluster"], row["namespace"]):
        return False
    went_at, hit_at = row["went_at"], row["step_finished_at"]
    settled = inquiry.now - (row["step_seen_at"] or hit_at) > SETTLING
    if went_at is None:
        return bool(row["claim_uid"] is None and row["step_cached"] and settled)
    if not row["step_cached"]:
        # The step may have made a new claim of this name, whose event has not arrived yet.
        return bool(went_at < (row["step_started_at"] or hit_at) and settled)
    if went_at < hit_at:
        return True
    # The hit was good. If any pod of the run was at work, the deletion may be its own clean-up.
    is_open = row["run_finished_at"] is None
    return bool(is_open and not row["busy_when_it_went"] and inquiry.now - went_at > SETTLING)


def _lifetime(row: Row) -> Lifetime:
    return Lifetime(
        row["cluster"],
        row["namespace"],
        row["claim"],
        row["claim_created_at"],
        row["went_at"] or row["run_created_at"],
        row["claim_owner_uid"],
    )


def _is_terminating(row: Row) -> bool:
    if row["went_at"]:
        return row["claim_deleted_at"] is None
    return bool(row["blocked_cause"] == "terminating_claim")


def _fate(row: Row) -> str:
    if row["went_at"] is None:
        return "is being deleted" if _is_terminating(row) else "does not exist"
    when = moment(row["went_at"])
    if _is_terminating(row):
        return f"has been terminating since {when}"
    return (
        f"was found gone at {when}" if row["claim_deletion_inferred"] else f"was deleted at {when}"
    )


def _evidence(row: Row) -> dict[str, Any]:
    return {
        "claim": row["claim"],
        "claim_uid": row["claim_uid"],
        "claim_state": "terminating" if _is_terminating(row) else "missing",
        "went_at": row["went_at"],
        "blocked_task": row["task_name"],
        "pod": row["pod"],
        "pods": row["pods"] or 0,
        "message": row["message"],
    }


def _missing_volume(row: Row) -> Finding:
    summary = f"{waiting_ones(row)} waiting for the claim {row['claim']}, which {_fate(row)}."
    remedy = remedies.TERMINATING_CLAIM if _is_terminating(row) else remedies.MISSING_CLAIM
    since, evidence = row["blocked_since"], _evidence(row)
    return about_run(
        "missing_volume", row, row["claim"], since, summary, remedy.format_map(row), **evidence
    )


def _stale_cache(row: Row, maker: Origin | None) -> Finding:
    step, claim = _cached_step(row, maker), row["claim"]
    if row["step_cached"]:
        lead = f"Step {step.name} was served from the cache, but its claim {claim}"
    elif row["step"]:
        lead = f"Step {step.name} created nothing, as a cache hit does, and its claim {claim}"
    else:
        lead = (
            f"Step {step.name} was served from the cache, and is the likely reason why the run "
            f"needs the claim {claim}, which"
        )
    summary = f"{lead} {_fate(row)}."
    if maker:
        verb = "first used" if maker.basis == "first_mount" else "made"
        summary += f" Run {maker.run_name} {verb} that claim."
    began = row["step_finished_at"] or row["blocked_since"]
    return about_run(
        "stale_cache",
        {**row, "task_id": step.id, "task_name": step.name},
        claim,
        max(began, row["went_at"] or began),
        summary,
        _advice(row, step.pods).stale_cache,
        step=step.name,
        inferred=not row["step_cached"],
        made_by=maker,
        **_evidence(row),
    )


def _cached_step(row: Row, maker: Origin | None) -> Step:
    """The cached step that gave the claim. If none names it, guess the one that made it before."""
    if row["step"]:
        return Step(row["step_id"], row["step"], row["step_attempts"])
    steps = [Step(id_, name, int(pods)) for id_, name, pods in row["cached_steps"]]
    return next((step for step in steps if maker and step.name == maker.task_name), steps[0])


def _advice(row: Row, step_pods: int) -> Advice:
    advice = advice_for(row["engine"])
    return (
        advice if row["has_helper_pods"] or not step_pods else advice.without_helper_pods or advice
    )
