"""A plan is one frozen version of a study's design, named by a salted digest that evidence carries."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from beacon_gate.ledger.log import read_checkpoint
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.canonical import jcs, jcs_digest
from beacon_gate.protocol.encoding import new_salt
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.protocol.tool_calls import ListedTool
from beacon_gate.scoring.frame import design_of
from beacon_gate.store.interface import Tx
from beacon_gate.study.design import RULES, Assignment, Design, Item, Task
from beacon_gate.tasks import KINDS
from beacon_gate.tasks.answers import type_of
from beacon_gate.tasks.kind import TaskKind
from beacon_gate.tasks.terms import Terms, is_publishable, question_of

SECRETS_COLUMN = "plans.encrypted_secrets"
_CACHE_LIMIT = 32
_RETURN_URLS = ("return_url", "return_url_declined", "return_url_failed_attention")

_cache: dict[str, "Plan"] = {}  # By digest, so an entry cannot go stale.
_key_cache: dict[str, list[Any]] = {}


@dataclass(frozen=True)
class Plan:
    """An amendment names the digest that it `amends`, so the latest digest binds every version.

    `log` is the log's origin when it was saved, so that no change of log can be hidden. `draft` is the digest
    that it had until the study opened, if that was another.
    """

    digest: str
    design: Design
    stored_design: JsonObject
    version: int = 1
    amends: str | None = None
    reason: str | None = None
    created_at: int | None = None
    log: str | None = None
    draft: str | None = None
    _terms: dict[tuple[str, int | None], Terms] = field(default_factory=dict, compare=False)

    @property
    def is_built_in(self) -> bool:
        """The plan of `default`, which takes any cohort and any number of runs."""
        return not self.design.cohorts

    @property
    def is_publishable(self) -> bool:
        return is_publishable(self.stored_design)

    @property
    def urls_apart(self) -> dict[str, str]:
        """The design's return URLs that the stored plan leaves out."""
        urls = {name: getattr(self.design, name) for name in _RETURN_URLS if name not in self.stored_design}
        return {name: url for name, url in urls.items() if url}

    @property
    def tools(self) -> list[ListedTool] | None:
        return self.stored_design.get("tools")

    @property
    def kind(self) -> TaskKind:
        return KINDS[self.design.task.kind]

    def terms(self, cohort: str, condition: int | None = None) -> Terms:
        if self.is_built_in:  # Its cohorts have no bound, and all have the same terms.
            cohort = ""
        if (cohort, condition) not in self._terms:
            self._terms[cohort, condition] = Terms(self.stored_design, cohort, condition)
        return self._terms[cohort, condition]


@dataclass(frozen=True, repr=False)
class Secrets:
    """What a plan only commits to. `keys` has each item's answer or rules, in the design's order.

    Each has its own salt, so that the keys can be opened to an auditor while the seed never is.
    """

    seed: str
    keys: list[Any]
    seed_salt: str = field(default_factory=new_salt, compare=False)
    keys_salt: str = field(default_factory=new_salt, compare=False)

    @property
    def opened_keys(self) -> JsonObject:
        return {"keys": self.keys, "salt": self.keys_salt}

    @property
    def digests(self) -> dict[str, str]:
        seed = {"seed": self.seed, "salt": self.seed_salt}
        return {"seed_digest": jcs_digest(seed), "keys_digest": jcs_digest(self.opened_keys)}


def plan_digest(plan: JsonObject, salt: str) -> str:
    return jcs_digest({"plan": plan, "salt": salt})


def key_of(item: Item) -> Any:
    """The item's answer as it is stored, if it has one. Raise ValueError if it does not fit the item."""
    question = question_of(vars(item))
    return None if item.answer is None else type_of(question).key(question, item.answer)


def split_secrets(design: Design, default_seed: str) -> tuple[Design, Secrets]:
    items = design.task.items
    keyless = [
        item.model_copy(
            update={**dict.fromkeys(("answer", *RULES)), "scored": None if item.is_scored else False}
        )
        for item in items
    ]
    public = design.model_copy(
        update={"seed": None, "task": design.task.model_copy(update={"items": keyless})}
    )
    keys = map(_rules_of if KINDS[design.task.kind].has_tools else key_of, items)
    return public, Secrets(design.seed or default_seed, list(keys))


def with_rules(public: Design, secrets: Secrets) -> Design:
    """Of a design that has tools."""
    items = [
        Item(**item.model_dump(exclude_none=True), **rules)
        for item, rules in zip(public.task.items, secrets.keys, strict=True)
    ]
    return public.model_copy(update={"task": public.task.model_copy(update={"items": items})})


def _rules_of(item: Item) -> Any:
    return item.model_dump(include=set(RULES), exclude_none=True)


def save_plan(
    tx: Tx,
    public: Design,
    secrets: Secrets,
    key: SecretsKey,
    now: Instant,
    *,
    amends: Plan | None = None,
    reason: str | None = None,
    tools: list[ListedTool] | None = None,
    draft: str | None = None,
) -> str:
    """A return URL may hold a panel's completion code, so one that would be published is kept apart."""
    design = public.model_dump(exclude_none=True)
    urls = {name: design.pop(name) for name in _RETURN_URLS if name in design and is_publishable(design)}
    plan = {
        "design": design,
        **({} if tools is None else {"tools": tools}),
        **({} if draft is None else {"draft": draft}),
        **secrets.digests,
        "log": read_checkpoint(tx).origin,
        "version": amends.version + 1 if amends else 1,
        "amends": amends and amends.digest,
        "reason": reason,
        "created_at": now.seconds,
    }
    digest = insert_plan(tx, plan, key.encrypt(jcs(vars(secrets)), column=SECRETS_COLUMN))
    if urls:
        tx.execute("UPDATE plans SET return_urls = ? WHERE digest = ?", jcs(urls).decode(), digest)
    return digest


def insert_plan(tx: Tx, plan: JsonObject, encrypted_secrets: bytes | None = None) -> str:
    salt = new_salt()
    digest = plan_digest(plan, salt)
    tx.execute(
        "INSERT INTO plans (digest, salt, plan, encrypted_secrets) VALUES (?, ?, ?, ?)",
        digest,
        salt,
        jcs(plan).decode(),
        encrypted_secrets,
    )
    return digest


def stored_plan(tx: Tx, digest: str) -> JsonObject:
    """`{plan, salt}`, whose JCS digest is the plan's."""
    [(plan, salt)] = tx.all("SELECT plan, salt FROM plans WHERE digest = ?", digest)
    return {"plan": json.loads(plan), "salt": salt}


def load_plan(tx: Tx, digest: str) -> Plan:
    if (plan := _cache.get(digest)) is None:
        if len(_cache) >= _CACHE_LIMIT:
            _cache.clear()
        [(stored, urls)] = tx.all("SELECT plan, return_urls FROM plans WHERE digest = ?", digest)
        plan = _cache[digest] = _parse(digest, json.loads(stored), json.loads(urls or "{}"))
    return plan


def load_secrets(tx: Tx, digest: str, key: SecretsKey) -> Secrets:
    [(encrypted,)] = tx.all("SELECT encrypted_secrets FROM plans WHERE digest = ?", digest)
    return Secrets(**json.loads(key.decrypt(encrypted, column=SECRETS_COLUMN)))


def answer_keys(tx: Tx, digest: str, key: SecretsKey) -> list[Any]:
    """They are kept at hand, since each answer needs one."""
    if (keys := _key_cache.get(digest)) is None:
        if len(_key_cache) >= _CACHE_LIMIT:
            _key_cache.clear()
        keys = _key_cache[digest] = load_secrets(tx, digest, key).keys
    return keys


def every_version(tx: Tx, plan: Plan) -> list[Plan]:
    """Oldest first."""
    versions = [plan]
    while earlier := versions[0].amends:
        versions.insert(0, load_plan(tx, earlier))
    return versions


def first_digests(tx: Tx, plan: Plan) -> list[str]:
    """By which the journal knows its study: that of its first version, and any that this had as a draft."""
    first = every_version(tx, plan)[0]
    return [first.digest, *([first.draft] if first.draft else [])]


def stored_versions(tx: Tx, plan: Plan) -> dict[str, JsonObject]:
    return {each.digest: stored_plan(tx, each.digest)["plan"] for each in every_version(tx, plan)}


def _parse(digest: str, stored: JsonObject, urls: Mapping[str, str] = {}) -> Plan:
    if "design" not in stored:
        parts = {**design_of(stored), "assignment": Assignment(), "task": Task()}
        return Plan(digest, Design.model_construct(**parts), design_of(stored))
    history = (stored[name] for name in ("version", "amends", "reason", "created_at"))
    plan = Plan(digest, Design.model_validate({**stored["design"], **urls}), design_of(stored), *history)
    return replace(plan, log=stored.get("log"), draft=stored.get("draft"))
