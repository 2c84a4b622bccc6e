"""One start of a job in a worker: its lease, its transactions and its models."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from beacon_gate.agents.faults import ProviderFault
from beacon_gate.agents.provider import Completion, Prompt, Provider, Providers
from beacon_gate.agents.providers.choice import NoModel, open_providers
from beacon_gate.fleet import subscriptions
from beacon_gate.fleet.jobs import Lease, lock_job
from beacon_gate.fleet.models import configured_models, open_subscription
from beacon_gate.ledger.journal import Journal
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.operation import Context
from beacon_gate.protocol.instant import Clock
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Store, Tx

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerState:
    """What a worker has for all its jobs."""

    name: str
    settings: Settings
    store: Store
    secrets: SecretsKey
    keyring: Keyring
    clock: Clock


@dataclass(frozen=True)
class LeasedJob:
    worker: WorkerState
    lease: Lease
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def transact(self, work: Callable[[Context], T]) -> T:
        """Raise LeaseLost, and change nothing, once the job is no longer leased here."""
        worker, journal = self.worker, Journal(self.worker.settings.data_dir)

        def leased(tx: Tx) -> T:
            lock_job(tx, self.lease)
            return work(
                Context(
                    tx, worker.store, journal, lambda: worker.secrets, worker.clock(), self.lease.workspace_id
                )
            )

        async with self._turn:  # They would only wait for the job's row, each on a connection of its own.
            return await asyncio.to_thread(worker.store.write_blocking, leased)

    @asynccontextmanager
    async def providers(
        self, agent_family: str, *, required: bool = False
    ) -> AsyncIterator[Providers | None]:
        """The job's subscription, or else the operator's models if it may use them, or else none."""
        settings = self.worker.settings
        is_listed = settings.gives_models_to(self.lease.workspace_id)
        if connection_id := self.lease.subscription_id:
            access = await self.transact(lambda ctx: subscriptions.access_to(ctx, connection_id))
            if access.provider == "codex" and not is_listed:
                raise NoModel(subscriptions.NOT_LISTED)
            async with open_subscription(access, settings) as provider:
                counted = _Counted(provider, self.worker.store, connection_id)
                yield Providers(counted, counted)
            return
        if required and not is_listed:
            raise NoModel(subscriptions.NOT_LISTED)
        try:
            choices = configured_models(settings, agent_family, os.environ) if is_listed else None
        except NoModel:
            if required or settings.model or settings.judge_model:
                raise
            choices = None
        async with open_providers(choices, os.environ) as providers:
            yield providers


class _Counted:
    """Usage is stored as it happens, whatever becomes of the job."""

    def __init__(self, provider: Provider, store: Store, connection_id: str) -> None:
        self.model, self.family = provider.model, provider.family
        self._provider, self._store, self._connection_id = provider, store, connection_id
        self._is_connected = True

    async def complete(self, prompt: Prompt) -> Completion:
        if not self._is_connected:
            raise ProviderFault("The subscription was disconnected.")
        completion = await self._provider.complete(prompt)
        self._is_connected = await asyncio.to_thread(
            self._store.write_blocking,
            lambda tx: subscriptions.count_usage(tx, self._connection_id, completion),
        )
        return completion
