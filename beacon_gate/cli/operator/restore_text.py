"""What a restore tells its operator: what was kept, what is lost, and what to do."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beacon_gate.ops.backup.restore import Restored
    from beacon_gate.study.retention import Retention

_CURES = {
    "draft": "It is a draft. Create it again from its latest file, and open it only if it had not closed.",
    "open": "Check it with `study show`, and amend it again.",
    "closed": "It is closed under an earlier plan, which cannot be amended now. Tell its researcher.",
}


def account_of(restored: "Restored", *, had_journal: bool) -> Iterator[str]:
    yield f"Restored the store of {shown_time(restored.backed_up_at)}: {restored.findings.counts}."
    if had_journal and restored.journal_ends_at:
        yield f"The journal ends at {shown_time(restored.journal_ends_at)}. Was anything decided after that?"
        yield f"Carried out again from the journal: {_by_kind(restored.replayed) or 'nothing was needed'}."
        if restored.failed:
            yield f"Not carried out, since the request had failed: {_by_kind(restored.failed)}."
    else:
        yield (
            "WITHOUT A JOURNAL: whoever was deleted or revoked after the backup is back, and later "
            "amendments, exclusions, closes and deletions are undone. Make them again."
        )
    yield from _of_latecomers(restored)
    yield from _losses(restored)
    yield from _of_studies(restored)
    yield "Sessions, challenges and permits are void. Participants renew by key, and need nothing from you."
    if restored.has_new_signing_key:
        yield "The backup's signing key had been retired, so it has a new one. Publish the trust root anew."
    yield f"The log has the new origin {restored.log_origin}. Tell those who watch it."
    yield "Of each study that had opened, `verify` will say that its log was REPLACED, and may lack runs."
    yield from _to_reissue(restored)
    for each in restored.unconfirmed:
        yield (
            f"CONFIRM THE RETENTION of {each.study_id}. The journal closed it, but does not settle this. "
            f"Nobody is erased until you set the period (the backup's plan has {planned_days(each)}): "
            f"`backup retention --study {each.study_id} --days N`"
        )


def planned_days(retention: "Retention") -> str:
    return "none" if retention.planned_days is None else f"{retention.planned_days:,}"


def erasure_date(retention: "Retention") -> str:
    if retention.erase_at is not None:
        return shown_time(retention.erase_at)
    return "NOT CONFIRMED" if retention.is_unconfirmed else "never"


def shown_time(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


def _by_kind(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{kind.replace('_', ' ')} {count:,}" for kind, count in counts.items())


def _of_latecomers(restored: "Restored") -> Iterator[str]:
    for study_id, count in restored.latecomers.items():
        yield f"Enrolled in {study_id} after the backup, and erased since: {count:,}."
        if unplaced := restored.latecomers_without_cohort[study_id]:
            yield (
                f"  Of those, {unplaced:,} cannot be put back in their cohort. Results count them apart, as "
                "withdrawn with no known cohort, and they are in no comparison. `verify` calls that count "
                "declared, since the log does not have them."
            )
    if restored.unknown_erasures:
        yield (
            f"Erased people whose study this backup cannot tell: {restored.unknown_erasures:,}. They are not "
            "counted. Leave them out of any roster that you import again."
        )
    for study_id, invitation_id in restored.excluded_since:
        yield (
            f"The holder of {invitation_id} in {study_id} enrolled after the backup and was excluded, "
            "so it is revoked. If you reissue it, exclude them again."
        )
    if restored.lost_exclusions:
        yield (
            f"EXCLUSIONS LOST, of people whom this backup does not have: {restored.lost_exclusions:,}. The "
            "journal cannot name them, so a roster or an open link would let in again any who have not "
            "withdrawn. Ask the researchers who they are, and leave them out or exclude them again."
        )


def _losses(restored: "Restored") -> Iterator[str]:
    yield (
        "Lost, if made after the backup: enrollments, consents, declines, runs, invitations, open links, new "
        "studies and workspaces, and changes to environments and to the fleet other than its deletions."
    )
    if restored.is_of_earlier_release:
        yield (
            "The backup is of an earlier release, whose journal has no openings, amendments or exclusions. "
            "Any that were made before the upgrade are lost: check each study with `study show`."
        )
        for study_id, days in restored.periods_to_come.items():
            yield (
                f"CHECK THE RETENTION of {study_id} before it is closed. It has retention_days = {days}. If "
                "that had been changed, change it again now, since a close fixes the day of erasure."
            )


def _of_studies(restored: "Restored") -> Iterator[str]:
    for study_id in restored.lost_studies:
        yield f"The study {study_id} was created after the backup, and is lost. Create it again."
    for study_id, status in restored.unreached.items():
        yield f"The journal has a plan of {study_id} that this backup cannot reach. {_CURES[status]}"
    for study_id in restored.undecided:
        yield (
            f"The journal has rival decisions on {study_id}, as a request that failed leaves. The latest by "
            "the clock was taken. Have its researcher check it with `study show`."
        )
    for study_id, status in restored.held.items():
        waits = ", and it enrolls nobody until it has one" if status == "open" else ""
        yield (
            f"The backup has no quorum of witnesses for the plan of {study_id}{waits}. `verify --policy` "
            "fails until they have cosigned the new log, and then dates the plan after this restore."
        )
    for study_id, name in restored.missing_environments.items():
        yield (
            f"The study {study_id} needs the environment {name}, which the backup does not have, so its tool "
            "calls would fail. Run `environment add` before you let anyone in."
        )


def _to_reissue(restored: "Restored") -> Iterator[str]:
    for study_id, count in restored.invitations.items():
        yield (
            f"Reissue {count:,} unspent invitations of {study_id}: `roster import --reissue`, "
            "`token reissue` or `invite`. Whoever enrolled after the backup, and stayed, is among them."
        )
    for study_id, link_id in restored.open_links:
        yield f"Reissue the open link: `token reissue --study {study_id} --invitation {link_id}`"
    for study_id, actor_id in restored.revoked_actors:
        yield f"If it was rebound since, do so again: `actor rebind --study {study_id} --actor {actor_id}`"
    for key in restored.api_keys:
        yield f"Reissue the API key {key}: `api-key create`."
