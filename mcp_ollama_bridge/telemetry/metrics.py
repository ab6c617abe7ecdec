"""What the bridge counts. This class counts nothing: only the HTTP front has somewhere to show metrics."""


class Metrics:
    def tool_call(self, tool: str, outcome: str, seconds: float) -> None:
        pass

    def run(self, status: str, prompt_tokens: int, generated_tokens: int, ms: dict[str, float]) -> None:
        pass
