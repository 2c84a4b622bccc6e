"""What an operator can configure. Built once at the edge and passed down."""

import json
import os
import re
from collections.abc import Mapping
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import Field, IPvAnyNetwork, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.origin import parse_origin

SECRETS_KEY_RECIPE = "Make one with: python3 -c 'import secrets; print(secrets.token_urlsafe(32))'"

_PREFIX = "BEACON_GATE_"
_Days = Annotated[int | None, Field(ge=1, le=36_500)]


class SettingsError(BeaconGateError):
    """A setting is wrong or missing."""


class Settings(BaseSettings):
    """Each field is read from `BEACON_GATE_<FIELD>` unless given; `database_url` from `DATABASE_URL`."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        validate_by_name=True,
    )

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("beacon-gate"))
    public_url: str | None = None
    database_url: SecretStr | None = Field(default=None, validation_alias="DATABASE_URL")
    secrets_key: SecretStr | None = None
    backup_key_file: Path | None = None
    witness_policy: Path | None = None
    actor_rate: PositiveInt = 600
    anonymous_rate: PositiveInt = 1200
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()
    range: bool = False
    range_event_rate: Annotated[int, Field(ge=1, le=10**12)] = 30
    range_seal_rate: Annotated[int, Field(ge=1, le=10**12)] = 5
    range_min_span: Annotated[float, Field(ge=0, le=3600)] = 10
    dashboard_user: str | None = None
    dashboard_password: SecretStr | None = None
    dashboard_workspace: str = "default"
    trace_rate: PositiveInt = 6000
    allowed_endpoints: Annotated[tuple[str, ...], NoDecode] = ()
    model: Annotated[dict[str, object] | None, NoDecode] = None
    judge_model: Annotated[dict[str, object] | None, NoDecode] = None
    model_workspaces: Annotated[tuple[str, ...] | None, NoDecode] = None
    trace_retention_days: _Days = None
    report_retention_days: _Days = None
    agent_retention_days: _Days = None
    audit_retention_days: _Days = None
    codex_bin: Path | None = None
    copilot_bin: Path | None = None
    github_client_id: str | None = None
    github_client_secret: SecretStr | None = None
    github_url: str = "https://github.com"
    github_api_url: str = "https://api.github.com"

    def gives_models_to(self, workspace_id: str) -> bool:
        return self.model_workspaces is None or workspace_id in self.model_workspaces

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("public_url")
    @classmethod
    def _origin(cls, url: str | None) -> str | None:
        return url and parse_origin(url)

    @field_validator("database_url")
    @classmethod
    def _postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("it must start with postgresql://. Unset it to use SQLite in the data folder")
        return url

    @field_validator("secrets_key")
    @classmethod
    def _32_bytes(cls, key: SecretStr | None) -> SecretStr | None:
        if key:
            decode_secrets_keys(key.get_secret_value())
        return key

    @field_validator("trusted_proxies", "allowed_endpoints", "model_workspaces", mode="before")
    @classmethod
    def _listed(cls, entries: object) -> object:
        return entries.replace(",", " ").split() if isinstance(entries, str) else entries

    @field_validator("allowed_endpoints")
    @classmethod
    def _hosts_or_networks(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        for entry in (each for each in entries if not re.fullmatch(r"[A-Za-z0-9_.-]+", each)):
            try:
                ip_network(entry, strict=False)
            except ValueError:
                raise ValueError(
                    "list host names, addresses or networks, with no scheme, port or *"
                ) from None
        return entries

    @field_validator("model", "judge_model", mode="before")
    @classmethod
    def _json(cls, model: object) -> object:
        try:
            return json.loads(model) if isinstance(model, str) else model
        except ValueError:
            raise ValueError('it must be JSON, such as {"name": "gpt-4.1", "provider": "openai"}') from None


def load_settings() -> Settings:
    """Read the environment, naming the variable at fault if one is."""
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0]).upper()
        variable = field if field == "DATABASE_URL" else _PREFIX + field
        raise SettingsError(f"{variable}: {first['msg'].removeprefix('Value error, ')}") from None


def environment_without_settings(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """For a child process that must see none of the Gate's configuration or secrets."""
    return {
        name: value
        for name, value in environment.items()
        if not name.upper().startswith((_PREFIX, "DATABASE_URL"))
    }


def decode_secrets_keys(text: str) -> list[bytes]:
    """During a rotation there are several, with commas between them."""
    try:
        return [unb64url(each.strip().rstrip("="), size=32) for each in text.split(",")]
    except ValueError:
        raise ValueError(f"it must be 32 bytes in base64url. {SECRETS_KEY_RECIPE}") from None
