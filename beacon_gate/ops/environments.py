"""Adding an environment once it has listed its tools, and removing one."""

import re
from pathlib import Path

from beacon_gate.environments.registry import Environment, remove_environment, save_environment
from beacon_gate.environments.session import list_tools
from beacon_gate.environments.wire import EnvironmentFault
from beacon_gate.errors import BeaconGateError
from beacon_gate.identity.api_keys import require_workspace
from beacon_gate.ledger.keyring import ensure_signing_key
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.ops.gate import secrets_key, system_clock
from beacon_gate.protocol.tool_calls import SHOP, ListedTool
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Store, Tx
from beacon_gate.study.design import ID_PATTERN, ID_RULE
from beacon_gate.study.studies import get_study, study_ids


def check_name(name: str) -> None:
    if name == SHOP:
        raise BeaconGateError(f"{SHOP} is built in. Choose another name.")
    if not re.fullmatch(ID_PATTERN, name):
        raise BeaconGateError(f"That cannot be an environment's name. {ID_RULE}.")


async def add_environment(settings: Settings, store: Store, environment: Environment) -> list[ListedTool]:
    access, key = environment.access, secrets_key(settings, store)
    if access.folder and settings.data_dir.resolve().is_relative_to(access.folder):
        raise BeaconGateError(
            "--folder holds the Gate's data folder, so each task would get its keys. Choose another."
        )
    try:
        tools = await list_tools(environment)
    except EnvironmentFault as fault:
        local = [each for each in (access.command or ())[1:] if each[:1] != "/" and Path(each).is_file()]
        hint = f" It starts in a new folder, so give {local[0]} by its full path." if local else ""
        raise BeaconGateError(
            f"Nothing was added, since the server did not list its tools. {fault}{hint}"
        ) from None
    if not tools:
        raise BeaconGateError("Nothing was added, since the server lists no tools.")

    def save(tx: Tx) -> None:
        ensure_signing_key(tx, key, system_clock())  # So that nothing is written under a wrong secrets key.
        if environment.workspace:
            require_workspace(tx, environment.workspace)
        save_environment(tx, environment, tools, key)

    store.write_blocking(save)
    return tools


def remove_unused(tx: Tx, name: str) -> None:
    check_name(name)
    tx.lock_store()
    for study in (get_study(tx, each) for each in study_ids(tx, None)):
        if study.status == "open" and study.plan.design.task.environment == name:
            raise BeaconGateError(f"The open study {study.id} uses {name}. Close it first.")
    if not remove_environment(tx, name):
        raise BeaconGateError(f"There is no environment {name}. See `beacon-gate environment list`.")
    make_purge_due(tx)
