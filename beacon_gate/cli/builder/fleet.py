"""Commands for a workspace's agents, datasets, suites and cases. Each prints the ID of what it made."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from beacon_gate.cli import options
from beacon_gate.cli.builder.deletion import delete_agent
from beacon_gate.cli.builder.regression import Compare, read_cases
from beacon_gate.cli.builder.workspace_client import AgentId, BaseUrl, workspace_at
from beacon_gate.cli.options import AsJson
from beacon_gate.cli.output import print_json, print_table, printable, remark
from beacon_gate.errors import BeaconGateError

app = typer.Typer()
agent_app = options.group("agent", "Register the agents that a Gate observes and tests.", app)
case_app = options.group("case", "Turn traces into regression cases.", app)
dataset_app = options.group("dataset", "Upload versioned sets of cases.", app)
suite_app = options.group("suite", "Turn a dataset into cases for a regression run.", app)

Name = Annotated[str | None, typer.Option(metavar="TEXT", help="Its name.")]
AgentConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take its endpoint, prompt and tools from an eval config.")
]
EndpointUrl = Annotated[str | None, typer.Option(metavar="URL", help="Where it takes messages.")]
Protocol = Annotated[
    Literal["openai", "coval", "http", "responses", "anthropic", "ollama", "a2a"] | None,
    typer.Option(help="How it takes them."),
]
PromptFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Its system prompt.")]
AuthEnv = Annotated[
    str | None, typer.Option(metavar="VARIABLE", help="The variable that has its credential.")
]
AuthHeader = Annotated[
    str | None, typer.Option(metavar="NAME", help="Send that here, not as a bearer token.")
]


@agent_app.command("register")
def register_agent(
    name: Name = None,
    external_id: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Your own ID for it. Given again, it updates the agent."),
    ] = None,
    config: AgentConfig = None,
    endpoint_url: EndpointUrl = None,
    protocol: Protocol = None,
    system_prompt_file: PromptFile = None,
    auth_env: AuthEnv = None,
    auth_header: AuthHeader = None,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Register an agent. With no endpoint, it is only observed."""
    from beacon_gate.cli.builder.agent_fields import agent_fields

    fields = agent_fields(config, name, endpoint_url, protocol, system_prompt_file, auth_env, auth_header)
    if "name" not in fields:
        raise BeaconGateError("Give --name, or a --config.")
    with workspace_at(base_url) as client:
        _print_made(client.register_agent(external_id=external_id, source="cli", **fields), as_json)


@agent_app.command("update")
def update_agent(
    agent_id: Annotated[str, typer.Argument(metavar="AGENT_ID", help="From `agent list`.")],
    name: Name = None,
    config: AgentConfig = None,
    endpoint_url: EndpointUrl = None,
    protocol: Protocol = None,
    system_prompt_file: PromptFile = None,
    auth_env: AuthEnv = None,
    auth_header: AuthHeader = None,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Change what is given, and keep the rest."""
    from beacon_gate.cli.builder.agent_fields import agent_fields

    fields = agent_fields(config, name, endpoint_url, protocol, system_prompt_file, auth_env, auth_header)
    with workspace_at(base_url) as client:
        _print_made(client.update_agent(agent_id, **fields), as_json)


@agent_app.command("list")
def list_agents(base_url: BaseUrl = None, as_json: AsJson = False) -> None:
    """List the agents."""
    with workspace_at(base_url) as client:
        _print_all(client.list_agents, "agents", ("id", "name", "externalId", "status"), as_json)


agent_app.command("delete")(delete_agent)


@case_app.command("promote")
def promote_trace(
    trace_id: Annotated[str, typer.Argument(metavar="TRACE_ID", help="The traceId that the agent reported.")],
    event_id: Annotated[
        str | None, typer.Option(metavar="ID", help="By default, the failed assertion.")
    ] = None,
    agent_id: AgentId = None,
    name: Name = None,
    evaluator: Annotated[
        Literal["contains", "regex", "exact_json", "judge"] | None,
        typer.Option(help="With --value, in place of the trace's own assertion."),
    ] = None,
    value: Annotated[str | None, typer.Option(metavar="TEXT", help="What the evaluator looks for.")] = None,
    negate: Annotated[bool, typer.Option("--negate", help="Pass if it is not there.")] = False,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Make a case of a trace's redacted input and its assertion."""
    from beacon_gate.client.harness_fields import Evaluator
    from beacon_gate.protocol.strict_json import parse_saved

    chosen: Evaluator | None = None
    if evaluator and value is not None:
        try:
            expected = parse_saved(value.encode()) if evaluator == "exact_json" else value
        except ValueError as error:
            raise BeaconGateError(f"--value is not readable JSON: {error}.") from None
        chosen = {"type": evaluator, "value": expected, "negate": negate}
    elif evaluator or value is not None or negate:
        raise BeaconGateError("Give --evaluator and --value together.")
    with workspace_at(base_url) as client:
        case = client.promote_trace(
            trace_id, event_id=event_id, agent_id=agent_id, name=name, evaluator=chosen
        )
    if case.get("agentStatus") == "observed":
        remark("Its agent has no endpoint, so a run of it is an error. Give one with `agent update`.")
    if case["evaluator"] == "judge":
        remark("Only a judge can evaluate it. If the Gate has no model, a run of it is an error.")
    _print_made(case, as_json)


@case_app.command("delete")
def delete_case(
    case_id: Annotated[str, typer.Argument(metavar="CASE_ID", help="From `case list`.")],
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Take a case out of later regression runs."""
    with workspace_at(base_url) as client:
        _print_made(client.delete_case(case_id), as_json)


@case_app.command("list")
def list_cases(base_url: BaseUrl = None, as_json: AsJson = False) -> None:
    """List the cases."""
    with workspace_at(base_url) as client:
        columns = ("id", "name", "agentId", "evaluator", "negate", "lastVerdict")
        _print_all(client.list_cases, "cases", columns, as_json)


@dataset_app.command("upload")
def upload_dataset(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON, JSON Lines, YAML, CSV or xlsx.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="By default, the file's.")] = None,
    version: Annotated[str | None, typer.Option(metavar="TEXT", help="It can never be changed.")] = None,
    compare: Compare = None,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Upload a version of a dataset."""
    read = read_cases(file, compare)
    if not (version := version or read.version):
        raise BeaconGateError("Give --version, such as today's date.")
    items: list[Any] = [each.canonical for each in read.items]
    with workspace_at(base_url) as client:
        dataset = client.create_dataset(name or read.name or file.stem, version, items)
    remark(f"{dataset['itemCount']:,} items, SHA-256 {dataset['checksum']}")
    _print_made(dataset, as_json)


@dataset_app.command("list")
def list_datasets(base_url: BaseUrl = None, as_json: AsJson = False) -> None:
    """List the datasets."""
    with workspace_at(base_url) as client:
        _print_all(client.list_datasets, "datasets", ("id", "name", "version", "itemCount"), as_json)


@suite_app.command("create")
def create_suite(
    dataset_id: Annotated[str, typer.Argument(metavar="DATASET_ID", help="From `dataset upload`.")],
    agent_id: AgentId = None,
    name: Name = None,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Make a case of each item. Without --agent-id, each regression run names the agent."""
    with workspace_at(base_url) as client:
        _print_made(client.create_suite(dataset_id, agent_id=agent_id, name=name), as_json)


@suite_app.command("list")
def list_suites(base_url: BaseUrl = None, as_json: AsJson = False) -> None:
    """List the suites."""
    with workspace_at(base_url) as client:
        _print_all(client.list_suites, "suites", ("id", "name", "agentId", "caseCount"), as_json)


@agent_app.command()
def connect_codex(
    model: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the account's.")] = None,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Use the Codex login on a Gate's machine as a model."""
    with workspace_at(base_url) as client:
        _print_made(client.connect_codex(model=model)["connection"], as_json)


def _print_made(made: Mapping[str, Any], as_json: bool) -> None:
    print_json(made) if as_json else print(printable(made["id"]))


def _print_all(read_page: Callable[..., Any], member: str, columns: tuple[str, ...], as_json: bool) -> None:
    page = read_page(limit=200)
    found = page[member]
    while page["nextCursor"]:
        page = read_page(limit=200, cursor=page["nextCursor"])
        found += page[member]
    if as_json:
        print_json(found)
    else:
        print_table(
            columns, [["" if each[name] is None else each[name] for name in columns] for each in found]
        )
