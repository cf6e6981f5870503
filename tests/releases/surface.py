"""Describes what the installed memcoach offers to programs.

A description maps each name to facts about it. ` > ` joins a name to the one that holds it.
"""

import ast
import inspect
import json
import pkgutil
import re
import runpy
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args
from unittest.mock import patch

import msgspec
import typer
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from prometheus_client.parser import text_string_to_metric_families

import memcoach
from memcoach import cli
from memcoach.integrations.claude_code import command as hook
from memcoach.settings import Settings, load_settings
from memcoach.wire import limits, schemas, subjects

Json = dict[str, Any]
Described = Iterator[tuple[str, Json]]

# Add a name here when the docs start to promise it.
TESTING = ("memcoach.testing.ScriptedModel",)
ADAPTERS = (
    "anthropic.hold",
    "anthropic.wrap",
    "claude_agent_sdk.coached",
    "langchain.CoachMiddleware",
    "langchain.CoachMiddleware.awrap_tool_call",
    "langchain.CoachMiddleware.wrap_model",
    "langchain.CoachMiddleware.wrap_tool_call",
    "mini_swe_agent.CoachedAgent",
    "mini_swe_agent.wrap",
    "openai.hold",
    "openai.wrap",
    "openai_agents.coached",
    "pydantic_ai.CoachCapability",
)
BENCHMARK_ADAPTERS = {"harbor": "CoachedTerminus", "tau2": "register"}

_MADE_BY_CONNECT = ("Coach", "Session", "SyncCoach", "SyncSession")
_ANSWERS = ("verdict", "error")
_BOUND = re.compile(r"(exclusiveM|m)(in|ax)(imum|Length|Items|Properties)")


def python() -> Described:
    for name in memcoach.__all__:
        value, path = getattr(memcoach, name), f"memcoach.{name}"
        if not inspect.isclass(value):
            yield from _signature(path, value)
        elif issubclass(value, Exception):
            yield path, {"caught_as": [base.__name__ for base in value.__mro__[:-2]]}
        elif name in _MADE_BY_CONNECT:
            yield path, {}
            yield from _members(path, value)
        else:
            yield from _signature(path, value)
            yield from _nested_attributes(path, value)
    for path in TESTING:
        yield from _signature(path, pkgutil.resolve_name(path))


def adapters() -> Described:
    for name in ADAPTERS:
        yield from _signature(name, pkgutil.resolve_name(f"memcoach.integrations.{name}"))
    options = pkgutil.resolve_name("memcoach.integrations.mini_swe_agent._Options")
    yield from _fields("agent.memcoach", msgspec.json.schema(options))


def benchmark_adapters() -> Described:
    """From their source, as each can be imported only in its harness's environment."""
    for module, name in BENCHMARK_ADAPTERS.items():
        spec = find_spec(f"memcoach.integrations.{module}")
        assert spec
        for node in ast.walk(ast.parse(Path(str(spec.origin)).read_text())):
            match node:
                case ast.ClassDef() if node.name == name:
                    yield f"{module}.{name}", {}
                case ast.FunctionDef(args=args) if node.name == name:
                    yield f"{module}.{name}", {}
                    for keyword, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
                        yield f"{module}.{name} > {keyword.arg}", {"required": default is None}
                case ast.AnnAssign(target=ast.Name(id=option)) if option.startswith("coach_"):
                    yield f"{module} --ak {option}", {}


def commands() -> Described:
    yield from _command("memcoach", typer.main.get_command(cli.app))
    for action in hook._parser()._actions:
        for flag in action.option_strings:
            facts = {"default": action.default, "flag": action.nargs == 0}
            yield f"memcoach hook > {flag}", facts | {"required": action.required}


def settings() -> Described:
    for name, facts in _fields("settings", msgspec.json.schema(Settings)):
        # A settings file may not name a policy's `method`. It names a `base`.
        if not name.endswith(" > method"):
            yield name, facts
    for name, policy in load_settings().policies.items():
        values = msgspec.structs.asdict(policy)
        yield f"policy {name}", {field: values[field] for field in values if field != "method"}
    for file in sorted(Path(memcoach.__file__).parent.rglob("*.txt")):
        with tempfile.TemporaryDirectory() as folder, suppress(memcoach.ConfigError):
            config = Path(folder, "settings.toml")
            config.write_text(f"[policies.fleet.prompts]\n{file.stem} = {json.dumps(str(file))}")
            load_settings(config)
            yield f"prompt {file.stem}", {}


def protocol() -> Described:
    for value in vars(subjects).values():
        if isinstance(value, str) and value.startswith("memcoach.v"):
            yield f"subject {value}", {}
    for name, value in vars(limits).items():
        if name.isupper():
            yield f"limit {name}", {"maximum": value}
    for name, schema in message_schemas().items():
        yield from _fields(f"{'answer' if name in _ANSWERS else 'message'} {name}", schema)


def message_schemas() -> dict[str, Json]:
    files, suffix = schemas.generate(), ".schema.json"
    return {f.removesuffix(suffix): json.loads(files[f]) for f in files if f.endswith(suffix)}


def routes(openapi: Json) -> Described:
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route, {}
            for given in operation.get("parameters", ()):
                name = f"{route} > {given['name']} in {given['in']}"
                yield from _fields(name, given["schema"], openapi, given.get("required", False))
            body = operation.get("requestBody", {})
            for content in body.get("content", {}).values():
                required = body.get("required", False)
                yield from _fields(f"{route} > body", content["schema"], openapi, required)
            for status, response in operation["responses"].items():
                for kind, content in response.get("content", {"": {}}).items():
                    # Every route has the same errors, so they are described once.
                    name = f"response {status} {kind}" + f" to {route}" * (status < "400")
                    yield from _fields(name, content.get("schema", {}), openapi)


def metrics(page: str) -> Described:
    """Of a `/metrics` page, which shows a metric only once there is something to count."""
    for family in text_string_to_metric_families(page):
        if family.name.startswith(("memcoach_", "gen_ai_", "messaging_")):
            labels = {label for sample in family.samples for label in sample.labels}
            ours = sorted(label for label in labels if not label.startswith("otel_"))
            yield family.name, {"kind": family.type, "labels": ours}


def client_metrics() -> Described:
    """From a copy of the module, as a process can set its meter provider only once."""
    reader = InMemoryMetricReader()
    with patch("opentelemetry.metrics.get_meter", MeterProvider([reader]).get_meter):
        module = runpy.run_path(pkgutil.resolve_name("memcoach.telemetry.metrics").__file__)
    module["dropped"].add(1)
    module["unread"].add(1, "a host")
    data = reader.get_metrics_data()
    assert data
    for metric in data.resource_metrics[0].scope_metrics[0].metrics:
        yield metric.name, {"labels": sorted(metric.data.data_points[0].attributes or ())}


def output(name: str, value: object) -> Described:
    """The fields of a command's JSON, whatever their values."""
    if isinstance(value, dict):
        for field, inner in value.items():
            yield f"{name} > {field}", {}
            yield from output(f"{name} > {field}", inner)
    elif isinstance(value, list):
        for item in value:
            yield from output(name, item)


# Those that need neither a server nor an agent framework.
PARTS = {
    part.__name__: part
    for part in (python, benchmark_adapters, commands, settings, protocol, client_metrics)
}


def _signature(path: str, function: Any) -> Described:
    signature = inspect.signature(function)
    returned = str(signature.return_annotation)
    entered = inspect.isasyncgenfunction(inspect.unwrap(function)) or "AsyncContext" in returned
    awaited = inspect.iscoroutinefunction(function)
    yield path, {"use": "await" if awaited else "async with" if entered else "call"}
    for position, given in enumerate(p for p in signature.parameters.values() if p.name != "self"):
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            yield f"{path} > {'*' if given.kind is given.VAR_POSITIONAL else '**'}", {}
            continue
        facts: Json = {"required": given.default is given.empty}
        if given.default is not given.empty:
            facts["default"] = repr(given.default)
        if given.kind is not given.KEYWORD_ONLY:
            facts["position"] = position
        if given.kind is not given.POSITIONAL_ONLY:
            facts["keyword"] = True
        yield f"{path} > {given.name}", facts


def _members(path: str, kind: type) -> Described:
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_") and callable(member):
            yield from _signature(f"{path}.{name}", member)
        elif not name.startswith("_"):
            yield f"{path}.{name}", {"use": "read"}


def _nested_attributes(path: str, kind: Any) -> Described:
    """A program reads `reminder.evidence[0].quote`, though it cannot import that class."""
    for inner in get_args(kind):
        yield from _nested_attributes(path, inner)
    if hasattr(kind, "__struct_fields__"):
        for field in msgspec.structs.fields(kind):
            yield f"{path}.{field.name}", {}
            yield from _nested_attributes(f"{path}.{field.name}", field.type)


def _command(path: str, command: Any) -> Described:
    yield path, {}
    arguments = [given for given in command.params if given.param_type_name == "argument"]
    for given in command.params:
        facts = {
            "required": given.required,
            "default": json.loads(json.dumps(given.default, default=str)),
            "flag": getattr(given, "is_flag", False),
            "type": given.bare_type(),
        }
        bounds = {"minimum": given.min, "maximum": given.max}
        facts |= {fact: bound for fact, bound in bounds.items() if bound is not None}
        if given.multiple or given.nargs == -1:
            facts["repeats"] = True
        if given in arguments:
            yield f"{path} > argument {arguments.index(given) + 1}", facts
        else:
            yield from ((f"{path} > {flag}", facts) for flag in given.opts + given.secondary_opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", inner)


def _fields(path: str, schema: Json, root: Json | None = None, required: bool = False) -> Described:
    root = root or schema
    options = list(_options(schema, root))
    facts: Json = {"required": required}
    if types := sorted({option["type"] for option in options if "type" in option}):
        facts["types"] = types
    if choices := [choice for option in options for choice in option.get("enum", ())]:
        facts["choices"] = choices
    for option in (*options, schema):
        kept = (key for key in option if key in ("default", "pattern") or _BOUND.fullmatch(key))
        facts |= {key: option[key] for key in kept}
    yield path, facts
    for option in options:
        properties = option.get("properties", {})
        tags = properties.get("type", {}).get("enum", ())
        # A member of a union keeps its name when the union grows.
        own = f"{path} > {tags[0]}" if len(tags) == 1 and " > " in path else path
        for name, inner in properties.items():
            yield from _fields(f"{own} > {name}", inner, root, name in option.get("required", ()))
        for key, name in (("items", "[]"), ("additionalProperties", "*"), ("propertyNames", "key")):
            if isinstance(option.get(key), dict):
                yield from _fields(f"{own} > {name}", option[key], root)


def _options(schema: Json, root: Json) -> Iterator[Json]:
    """The members of a union, with references followed."""
    if "$ref" in schema:
        target = root
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        yield from _options(target, root)
    elif members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from _options(member, root)
    else:
        yield schema
