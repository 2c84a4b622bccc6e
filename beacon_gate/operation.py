"""What the holder of an API key can do. An operation is declared once, beside the rule that it enforces.

The declaration gives its route, its OpenAPI, its MCP tool if it asks for one, and what a command calls.
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, get_args, get_type_hints

from pydantic import BaseModel
from pydantic_core import to_json
from typing_extensions import ParamSpec, TypeVar

from beacon_gate.identity.api_keys import Role
from beacon_gate.identity.audit_trail import Author, record_audit
from beacon_gate.ledger.journal import Journal
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.fields import Dialect, NoFields
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code
from beacon_gate.store.interface import Store, Tx

JSON = "application/json"

_LONGEST_PAUSE = 0.1

P = ParamSpec("P", default=...)
T = TypeVar("T", default=Any)
Q = ParamSpec("Q")
R = TypeVar("R")


class Effect(Enum):
    READ = auto()
    WRITE = auto()
    ANALYSE = auto()
    """Reads every run of a study, so a server leaves it to another process."""


class Context(NamedTuple):
    """One transaction, and who it is for. A `workspace` of None is the operator's view of them all."""

    tx: Tx
    store: Store
    journal: Journal
    secrets: Callable[[], SecretsKey]
    now: Instant
    workspace: str | None
    origin: str = ""
    path_id: str = ""
    """The ID in the request's path, such as a study's."""
    role: Role = "owner"
    author: Author | None = None
    has_gates_models: bool = False
    """Whether the workspace may spend the Gate's own model keys."""

    def audit(self, action: str, subject: str | None = None) -> None:
        assert self.workspace is not None
        record_audit(self.tx, self.workspace, action, subject, self.now, self.author)


def pause_after(turn_seconds: float) -> float:
    """How long work that writes in turns leaves the store to others. SQLite has no queue for its lock."""
    return min(turn_seconds, _LONGEST_PAUSE)


Preparation = Callable[[Store, Callable[[Tx], Context]], Coroutine[Any, Any, None]]
"""What must be fetched from outside the store first, with no transaction open meanwhile."""


@dataclass(eq=False)
class Operation(Generic[P, T]):
    """Its function takes a Context, then the path's ID and a model of the request's fields if it needs them.

    One that must wait for something outside the store is a coroutine, and takes the server's Caller instead.
    With an `other_status`, it returns its reply and whether the first status applies.
    """

    api: "Api"
    function: Callable[P, T]
    name: str
    method: str
    path: str
    effect: Effect
    refusals: tuple[Code, ...]
    role: Role
    status: int
    other_status: tuple[int, str] | None
    media_type: str
    body_bytes: int
    is_tool: bool
    takes_traces: bool
    erases: bool
    before: Preparation | None

    def __post_init__(self) -> None:
        self.__name__, self.__doc__ = self.name, self.function.__doc__
        _, *takes, (_, returns) = get_type_hints(self.function).items()
        self._takes = [each for _, each in takes]
        if any(each is str and not name.endswith("_id") for name, each in takes):
            raise TypeError(f"{self.name} takes a str that is not the path's ID. Make it a field of a model.")
        self.fields: type[BaseModel] = next((each for each in self._takes if each is not str), NoFields)
        self.reply = get_args(returns)[0] if self.other_status else returns

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.function(*args, **kwargs)

    def apply(self, context: object, path_id: str, request: BaseModel) -> Any:
        function: Callable[..., Any] = self.function
        return function(context, *(path_id if each is str else request for each in self._takes))

    def answer(self, result: Any) -> tuple[int, bytes]:
        """The status and the body for what the function returned."""
        status = self.status
        if self.other_status:
            result, is_first = result
            status = status if is_first else self.other_status[0]
        return status, result if isinstance(result, bytes) else to_json(result)

    def perform(self, ctx: Context, request: BaseModel) -> tuple[int, bytes]:
        if self.api.around:
            return self.answer(self.api.around(self, ctx, request))
        return self.answer(self.apply(ctx, ctx.path_id, request))

    def perform_blocking(self, store: Store, context: Callable[[Tx], Context], request: BaseModel) -> bytes:
        if self.before:
            asyncio.run(self.before(store, context))
        transact = store.write_blocking if self.effect is Effect.WRITE else store.read_blocking
        return transact(lambda tx: self.perform(context(tx), request))[1]


@dataclass(frozen=True)
class Api:
    """A family of operations, and what they share."""

    dialect: Dialect
    body_bytes: int
    refusals: Mapping[str, tuple[Code, ...]] = field(default_factory=dict)
    """Those that any operation may give, by its method."""
    around: Callable[[Operation, Context, BaseModel], object] | None = None
    """Applies each operation, with whatever must go before and after it."""
    operations: dict[str, Operation] = field(default_factory=dict)

    def operation(
        self,
        method: str,
        path: str,
        *refusals: Code,
        effect: Effect | None = None,
        role: Role = "developer",
        status: int = 200,
        other_status: tuple[int, str] | None = None,
        media_type: str = JSON,
        body_bytes: int | None = None,
        name: str | None = None,
        is_tool: bool = False,
        takes_traces: bool = False,
        erases: bool = False,
        before: Preparation | None = None,
    ) -> Callable[[Callable[Q, R]], Operation[Q, R]]:
        """By default a GET reads, any other method writes, and the public `name` is the function's.

        `role` is the least that a key needs. After an operation that `erases`, the store is purged.
        """
        refusals += (*self.refusals.get(method, ()), Code.API_KEY_INVALID)
        refusals += () if role == "viewer" else (Code.FORBIDDEN,)
        refusals += (Code.NOT_FOUND,) if "{" in path and Code.NOT_FOUND not in refusals else ()

        def declare(function: Callable[Q, R]) -> Operation[Q, R]:
            called = name or function.__name__
            for other in self.operations.values():
                if other.name == called or (other.method, other.path) == (method, path):
                    raise ValueError(f"{called} needs a name and a route of its own: see {other.name}.")
            self.operations[called] = declared = Operation(
                api=self,
                function=function,
                name=called,
                method=method,
                path=path,
                effect=effect or (Effect.READ if method == "GET" else Effect.WRITE),
                refusals=refusals,
                role=role,
                status=status,
                other_status=other_status,
                media_type=media_type,
                body_bytes=body_bytes or self.body_bytes,
                is_tool=is_tool,
                takes_traces=takes_traces,
                erases=erases,
                before=before,
            )
            return declared

        return declare
