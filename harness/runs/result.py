"""One row of `results.jsonl`."""

from rulekeep.agents.rollout import Ending
from rulekeep.judges.verdict import Verdict
from rulekeep.tasks.episode import Dial
from rulekeep.tasks.problem import Form
from rulekeep.tasks.spec import Condition, Task

RESULT_FORMAT = 1


class Result(Verdict):
    """A verdict, with what was tested and what it cost. The last row with the same `slot` counts."""

    format: int = RESULT_FORMAT
    episode: str
    model: str
    scaffold: str
    trial: int = 0

    cell: str
    """The id of the episode's cell in `run.json`."""
    pair: str
    history: str
    index: int
    query: int = 0
    domain: str
    task: Task
    condition: Condition
    form: Form
    length: int | None
    """The length asked for. `tokens` is the true one, which `--fit` may have made shorter."""
    tokens: int
    depth: int = 1
    edits: int = 0
    complexity: int = 1
    dials: dict[str, Dial] = {}

    sandbox: str | None = None
    delivery: str = "messages"
    ending: Ending = "finished"
    error: str | None = None
    turns: int = 0
    prompt_tokens: int | None = None
    """The provider's own count of the first prompt."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """US dollars, the judge included. None when a price is unknown."""
    judge: str | None = None
    served: str | None = None
    seconds: float = 0
    finished: str = ""
    """An ISO 8601 time, in UTC."""

    @property
    def slot(self) -> tuple[str, str, str, int]:
        return self.episode, self.model, self.scaffold, self.trial
