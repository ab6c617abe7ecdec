"""The arguments of the three tools, which the REST routes and the terminal share."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mcp_ollama_bridge.agent.types import BadRequest

MAX_PROMPT_CHARACTERS = 1_000_000
Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(max_length=1000)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def parse(cls, data: Any) -> Self:
        if not isinstance(data, dict):
            raise BadRequest("The arguments must be a JSON object.")
        try:  # calling models fill optional arguments with null or ""
            return cls.model_validate({key: value for key, value in data.items() if value not in (None, "")})
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))[:99]
            raise BadRequest(f"{place}: {first['msg']}. The arguments are: {', '.join(cls.model_fields)}.") from None


class Ask(Arguments):
    prompt: str = Field(max_length=MAX_PROMPT_CHARACTERS)
    """One self-contained task. Name the files, tables or commands involved."""
    files: Texts = []
    """Paths or globs in the workspace, read locally. Do not read them first."""
    conversation_id: str = ""
    """From an earlier result, to continue it."""
    model: str = ""
    """A model name or alias."""
    tools: Texts = []
    """Globs that narrow the local model's tools, such as git__*."""
    allow_writes: bool = False
    """Let it propose changes; the user approves each."""
    output_schema: dict[str, Any] = {}
    """A JSON Schema for the answer, returned as data."""
    output_file: str = ""
    """Write the answer to this workspace file and return a receipt. Needs allow_writes."""


class Wait(Arguments):
    run_id: str
    wait_seconds: float = Field(default=-1, allow_inf_nan=False)
    """Leave it out to wait as long as is safe."""
    cancel: bool = False


class Approve(Arguments):
    run_id: str
    action: str
    """pending.action, exactly."""
    approve: bool
    always: bool = False
    """Also allow this tool for the rest of the run."""
