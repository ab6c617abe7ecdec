"""The shape of the configuration. Each description here is also the reference in the docs and the JSON Schema."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from mcp_ollama_bridge.config.hosts import ollama_url

ENV_PREFIX = "MCP_OLLAMA_BRIDGE_"


class ConfigError(Exception):
    """A fault in the configuration. The message is one line with the cause and the remedy."""


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _without_nulls(value: object) -> object:
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


def _transport(value: object) -> object:
    name = str(value).lower().replace("-", "").replace("_", "")
    return {"streamablehttp": "http", "local": "stdio"}.get(name, name)


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Names = Annotated[list[str], BeforeValidator(_split_commas)]
Hosts = Annotated[list[Annotated[str, AfterValidator(ollama_url)]], BeforeValidator(_split_commas), Field(min_length=1)]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0)]
Level = Annotated[
    Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
    BeforeValidator(lambda name: {"WARN": "WARNING", "TRACE": "DEBUG"}.get(str(name).upper(), str(name).upper())),
]


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )


class Example(Section):
    prompt: str
    """A request that this tool answers."""
    arguments: dict[str, Any] = {}
    """The right arguments for it."""


class ToolSettings(Section):
    description: str | None = None
    """Replaces the tool's own description."""
    timeout: Seconds | None = None
    """Seconds; replaces the server's timeout."""
    examples: list[Example] = []
    """Shown to the local model with this tool."""


class Sandbox(Section):
    network: bool = False
    """Let the server use the network."""
    read_paths: Texts = []
    """More folders that the server may read, such as its package cache."""


class ServerSettings(Section):
    command: str | None = None
    """The program of a stdio server."""
    args: list[Text] = []
    """Its arguments."""
    env: Annotated[dict[str, Text], BeforeValidator(_without_nulls)] = {}
    """Its variables, beside PATH, HOME, locale, proxy and CA ones."""
    env_file: str | None = None
    """A dotenv file with more of them."""
    cwd: str | None = None
    """Its working directory."""
    url: str | None = None
    """The address of an HTTP or SSE server."""
    headers: dict[str, Text] = {}
    """Sent with each request to it."""
    type: Annotated[Literal["stdio", "http", "sse"], BeforeValidator(_transport)] | None = None
    """Without it, a URL is tried as Streamable HTTP and as SSE."""
    protocol: Literal["auto", "modern"] = "auto"
    """`modern` never opens with `initialize`."""
    disabled: bool = False
    """Leave this server out."""
    expose: Literal["both", "agent", "client", "none"] = "both"
    """Who sees it: the local model, the IDE, both or neither."""
    prefix: str | None = None
    """Put before its tool and prompt names; `NAME__` if unset."""
    include: Texts = ["*"]
    """Globs for the tools, prompts and resources to keep."""
    exclude: Texts = []
    """Globs for those to drop."""
    read_only: Texts = []
    """Globs for tools that you vouch for as read-only."""
    auto_approve: Texts = []
    """Globs for tools that need no approval in a run with `allow_writes`."""
    allowed_paths: Texts | None = None
    """Path arguments must lie in these folders."""
    path_arguments: Texts = []
    """More argument names that hold paths."""
    allowed_commands: Texts | None = None
    """Command arguments must equal one of these; a trailing `*` allows more words."""
    command_arguments: Texts = []
    """More argument names that hold commands, beside `command` and `cmd`."""
    bound_arguments: dict[str, Any] = {}
    """Filled in for the agent and hidden from the model."""
    timeout: Seconds | None = None
    """Seconds without a result or progress; replaces `timeouts.mcpCall`."""
    tools: dict[str, ToolSettings] = {}
    """Settings for single tools, by the server's own names."""
    sandbox: Annotated[Sandbox | None, BeforeValidator(lambda v: ({} if v else None) if isinstance(v, bool) else v)] = (
        None
    )
    """Run a stdio server under bubblewrap."""

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if not self.disabled and bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        if self.sandbox and self.url:
            raise ValueError('"sandbox" works only with "command"; remove it')
        return self


class Ollama(Section):
    base_url: Hosts = ["http://localhost:11434"]
    """One host or a list."""
    api_key: str | None = None
    """Sent as a bearer token."""
    models: Names = []
    """In order of preference; if empty, the best installed local one."""
    strategy: Literal["fallback", "round-robin"] = "fallback"
    """How runs are shared among models and hosts."""
    aliases: dict[str, str] = {}
    """Names that callers may pass as `model`."""
    options: dict[str, Any] = {}
    """Passed to Ollama."""
    keep_alive: int | str = Field("30m", union_mode="left_to_right")
    """How long Ollama keeps the model loaded."""
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    """For thinking models; unset leaves it to the model."""
    warm_up: bool | None = None
    """Read the prompt prefix at start-up; unset does so only for a model that is already loaded."""
    parallel: Count = 1
    """Runs at a time on each host; match `OLLAMA_NUM_PARALLEL`."""


class Agent(Section):
    tool_calling: Literal["auto", "native", "constrained"] = "auto"
    """`auto` is native for models of 3.5B parameters and more that support tools."""
    max_steps: Count = 12
    """Turns with tool calls in one run."""
    max_history_messages: Count = 40
    """Messages that a conversation keeps whole; older ones are summarised."""
    max_queue: Count = 64
    """Runs that may wait for the model."""


class Timeouts(Section):
    ollama_completion: Count | None = None
    """Milliseconds for one model turn; if unset, only silence ends a turn."""
    mcp_call: Count = 30_000
    """Milliseconds that a tool may go without a result or progress."""
    startup: Count = 60_000
    """Milliseconds for a server to start."""
    reply: Count | None = None
    """Milliseconds before a call returns `running`; 45 s, or more for clients known to wait."""
    run: Count = 1_800_000
    """Milliseconds for a whole run."""
    abandoned: Count = 300_000
    """Milliseconds after which a run that nobody waits for is cancelled."""


class PromptTemplate(Section):
    system: Path | None = None
    """A file that replaces the system prompt."""
    user: Path | None = None
    """A file that wraps the request."""


class Http(Section):
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    """The port to listen on."""
    api_keys: dict[str, Annotated[Text, Field(min_length=1)]] = {}
    """Identity to bearer key. Required beyond loopback."""
    allowed_hosts: Names = []
    """Host names to accept beside loopback ones; globs work."""
    allowed_origins: Names = []
    """Origins to accept beside loopback ones, and to answer with CORS headers."""
    max_body_bytes: Count = 32 * 2**20
    """The largest request."""
    requests_per_minute: Count = 120_000
    """For each identity."""
    max_connections: Count = 1000
    """Requests and streams open at once."""


class Audit(Section):
    enabled: bool | None = None
    """If unset: on for HTTP, or when `path` is set."""
    path: Path | None = None
    """If unset, `audit.jsonl` in the user's state folder."""
    max_bytes: Count = 50 * 2**20
    """The size at which the log is rotated."""
    keep: Count = 10
    """Rotated files to keep."""


class Settings(Section, BaseSettings):
    model_config = SettingsConfigDict(extra="ignore")

    ollama: Ollama = Field(default_factory=Ollama)
    mcp_servers: dict[str, ServerSettings] = {}
    """The downstream servers, by name."""
    workspace: Path | None = None
    """The project folder."""
    workspace_tools: bool = True
    """Offer the built-in read-only tools to the model."""
    approval: Literal["auto", "tool"] = "auto"
    """`tool` never elicits, for clients that decline unseen."""
    agent: Agent = Field(default_factory=Agent)
    timeouts: Timeouts = Field(default_factory=Timeouts)
    prompt_template: PromptTemplate = Field(default_factory=PromptTemplate)
    http: Http = Field(default_factory=Http)
    audit: Audit = Field(default_factory=Audit)
    log_level: Level = "INFO"
    """`DEBUG` shows prompts, raw replies and MCP messages."""

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *sources: PydanticBaseSettingsSource, **named: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # `load` merges the layers itself, to keep the source of each value.
        return (named["init_settings"],)
