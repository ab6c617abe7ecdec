"""Earlier questions and answers: a sliding window, with what slid out summarised."""

from dataclasses import dataclass, field

from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.agent.voice import Voice, size
from mcp_ollama_bridge.ollama.model import Model
from mcp_ollama_bridge.runs.shelf import new_id

HISTORY_SHARE = 0.3
LONGEST_MESSAGE = 20_000


@dataclass
class Conversation:
    id: str = field(default_factory=new_id)
    messages: list[Json] = field(default_factory=list)
    summary: str = ""
    model: Model | None = None
    """Where its prompt is cached."""
    has_local_data: bool = False

    def add(self, question: str, answer: str) -> None:
        for role, text in (("user", question), ("assistant", answer)):
            self.messages.append({"role": role, "content": _cut(text, LONGEST_MESSAGE)})

    @property
    def history(self) -> list[Json]:
        recap = [{"role": "user", "content": "What was said earlier?"}, {"role": "assistant", "content": self.summary}]
        return [*(recap if self.summary else []), *self.messages]

    async def condense(self, voice: Voice, most: int) -> None:
        """Half of the window goes at once, so that the cached prefix changes seldom."""
        room = voice.model.context * HISTORY_SHARE
        while len(self.messages) > 2 and (len(self.messages) > most or size(self.messages) > room):
            old = self.messages[: max(2, len(self.messages) // 4 * 2)]
            share = voice.model.context // 2 // len(old)
            text = "\n".join([self.summary, *(f"{m['role']}: {_cut(m['content'], share)}" for m in old)])
            task = f"{text}\n\nSummarise this conversation briefly. Keep every name, number, path and decision."
            reply = await voice.chat([{"role": "user", "content": task}], options=voice.model.at_most(300))
            self.summary = reply.text.strip() or _cut(text, 1000)
            self.messages = [message for message in self.messages if not any(message is gone for gone in old)]


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} … (shortened)"
