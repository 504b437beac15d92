"""An episode, or an attempt at one, printed for reading."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from rulekeep.report.case import Case, episode_case, result_case
from rulekeep.report.steps import Step, clip_steps, steps_of
from rulekeep.report.terminal import Cell, plain, print_table, say, wrapped
from rulekeep.report.treediff import Line, goal_changes
from rulekeep.report.words import clip, counted, one_line, printable, short_count, spoken
from rulekeep.store.reader import Run
from rulekeep.store.result import Result
from rulekeep.tasks.episode import Episode
from rulekeep.tasks.goals import TreeGoal
from rulekeep.tasks.key import Evidence
from rulekeep.tasks.library import CAPABILITIES
from rulekeep.tasks.messages import Message

_CHARACTERS = 600
_STEPS = 200
_BESIDE = 30
_STATUS_STYLES = {"passed": "bold green", "failed": "bold red"}
_STEP_STYLES = {"calls": "cyan", "fails": "red", "gap": "dim italic"}
_STATE_STYLES = {"in force": "bold green", "replaced": "dim", "": ""}
_MARK_STYLES = {"-": "red", "+": "green", "~": "yellow", " ": ""}


def print_episode(episode: Episode, console: Console, full: bool = False, number: int = 0) -> None:
    """The hidden rules, the examples that show them, a request, and what is to be done."""
    request, spec, script = episode.requests[number], episode.spec, episode.scripted(number)
    problem, key = request.problem, request.key
    start = None if problem.tree is None else problem.tree.listing()
    unit = CAPABILITIES[spec.task].showing if spec.task in CAPABILITIES else ""
    case = episode_case(key, unit, problem.request.content, start, None)
    live = len(episode.requests) > 1
    say(console, episode.id + f", request {number + 1} of {len(episode.requests)}" * live, "bold")
    size = f"{problem.tokens:,} tokens in {counted(len(script), 'message')}"
    say(console, f"{spec.domain} {spec.task}, {spec.condition} condition; {size}")
    _print_rules(console, case, problem.tokens)
    _print_examples(console, key.evidence, script, full)
    _print_block(console, "Request", case.request if full else clip(case.request, 4 * _CHARACTERS))
    _print_answer(console, case)
    if start is not None and isinstance(goal := key.goal, TreeGoal):
        changes = goal_changes(start, goal.tree, goal.scope)
        _print_tree(console, "Goal (- leaves, + appears)", changes)


def print_attempt(run: Run, result: Result, console: Console, full: bool = False) -> None:
    case = result_case(run, result)
    case = case if full else case.clipped(_CHARACTERS, _STEPS)
    say(console, f"{result.episode}: {result.model} + {result.scaffold}, trial {result.trial}", "bold")
    say(console, f"{result.domain} {result.task}, {result.condition} condition; {result.tokens:,} tokens")
    if result.request:
        _print_requests(console, run, result)
    for line in filter(None, (case.usage, case.agent)):
        say(console, line)
    status = plain(result.status, _STATUS_STYLES.get(result.status, "bold yellow"))
    console.print(Text.assemble(status, plain(f": {case.verdict}" if case.verdict else "")))
    _print_rules(console, case, case.tokens)
    _print_steps(console, "Building memory", case.memory)
    for title, text in (("What its memory held", case.held), ("What it recalled", case.recalled)):
        if text:
            _print_block(console, title, text)
    _print_block(console, "Request", case.request)
    _print_steps(console, "What the agent did", case.steps)
    _print_steps(console, "The prompts that it sent (--sent N prints one)", case.prompts)
    _print_steps(console, "Its output, and its home at the end", case.traces)
    _print_answer(console, case)
    _print_tree(console, "Outcome against goal (- outcome only, + goal only, ~ other content)", case.tree)
    if case.feedback:
        _print_block(console, "What it was told next", case.feedback)


def _print_requests(console: Console, run: Run, result: Result) -> None:
    row = run.row(result)

    def cells(one: Result) -> list[Cell]:
        distance, since = one.dials.get("distance"), one.dials.get("since_revision")
        return [
            str(one.request),
            plain(one.status, _STATUS_STYLES.get(one.status, "bold yellow")),
            spoken(one.failure or ""),
            one_line(str(one.dials.get("procedure") or "")),
            short_count(distance) if isinstance(distance, int) else "-",
            "-" if since is None else str(since),
        ]

    heads = ["request", "status", "failure", "procedure", "distance", "since a\nrevision"]
    print_table(console, heads, map(cells, row.by_request()), range(4))
    _heading(console, f"Request {result.request} of {len(row.requests)} (--request N shows another)")


def print_results(results: Sequence[Result], console: Console) -> None:
    """One line each, never wrapped, so that `grep` can sift them."""
    for number, result in enumerate(results, 1):
        status = (f"{result.status:8}", _STATUS_STYLES.get(result.status, "bold yellow"))
        arm = one_line(f"{result.model} + {result.scaffold}") + f", trial {result.trial}" * bool(result.trial)
        arm += f", request {result.request}" * bool(result.request)
        rest = f" {one_line(result.episode)} {short_count(result.tokens):>5}  {arm}  {result.failure or ''}"
        console.print(Text.assemble(f"{number:4} ", status, printable(rest.rstrip())), soft_wrap=True)


def _heading(console: Console, title: str) -> None:
    say(console, f"\n{title}", "bold")


def _print_block(console: Console, title: str, text: str) -> None:
    _heading(console, title)
    say(console, text, margin=2)


def _print_rules(console: Console, case: Case, tokens: int) -> None:
    if case.showings:
        _heading(console, case.subject)
    for label, name, rule, where, state in case.showings:
        place = f"tokens {where[0]:,}-{where[1]:,} of {tokens:,}" if where else "not shown"
        title = plain(f"  {name}" + f" ({label})" * bool(label), "cyan")
        console.print(
            Text.assemble(title, (f"  {state}" * bool(state), _STATE_STYLES[state]), (f"  {place}", "dim"))
        )
        say(console, rule, margin=4)


def _print_examples(
    console: Console, showings: Sequence[Evidence], script: Sequence[Message], full: bool
) -> None:
    shown = [(n, evidence) for n, evidence in enumerate(showings, 1) if evidence.messages]
    for number, evidence in shown if full else shown[-1:]:
        steps = steps_of([m for span in evidence.spans for m in script[slice(*span)]])
        title = "Evidence" + f" {number} of {len(showings)}" * (len(showings) > 1)
        _print_steps(console, title, steps if full else clip_steps(steps, _CHARACTERS, _STEPS // 5, None))


def _print_steps(console: Console, title: str, steps: Sequence[Step]) -> None:
    if steps:
        _heading(console, title)
    for kind, text, result in steps:
        label = plain(f"{kind * (kind != 'gap'):>7} ", "dim")
        line = label + plain(wrapped(console, text, 8).lstrip(" "), _STEP_STYLES.get(kind, ""))
        if result:
            beside = "\n" not in result and len(result) < _BESIDE
            line += plain(f"  {result}" if beside else "\n" + wrapped(console, result, 10), "dim")
        console.print(line, soft_wrap=True)


def _print_answer(console: Console, case: Case) -> None:
    if case.answer is not None:
        _print_block(console, "Right answer", case.answer)
    if case.choices:
        rows = [
            [one_line(text), group, kind, "-" if perplexity is None else f"{perplexity:.4g}"]
            for group, kind, text, perplexity in case.choices
        ]
        print_table(console, ["option", "set", "kind", "perplexity"], rows, range(3))


def _print_tree(console: Console, title: str, lines: Sequence[Line]) -> None:
    if lines:
        _heading(console, title)
    for mark, depth, name, note in lines:
        entry = (f"{mark} {'  ' * depth}{one_line(name)}", _MARK_STYLES[mark])
        console.print(Text.assemble(entry, (f"  ({one_line(note)})" if note else "", "dim")), soft_wrap=True)
