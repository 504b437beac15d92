"""Writes the episode that opens the README, from a real one. Run: python docs/opening.py"""

# ruff: noqa: E501

import json
import re
from pathlib import Path

import rulekeep

README = Path(__file__).parents[1] / "README.md"
PLACE = re.compile(r"(?<=<!-- docs/opening.py writes this -->\n).*?(?=<!-- end -->)", re.DOTALL)


def _files(listing: list[str], moves: dict[str, str]) -> list[str]:
    """Those that move, and two that do not."""
    kept = [path for path in listing if path not in moves]
    width = max(map(len, [*moves, *kept[:2]]))
    lines = [f"  {path:{width}}  ->  {to.rpartition('/')[0]}/" for path, to in moves.items()]
    more = f"  and {len(kept) - 2} more that stay"
    return [*lines, *(f"  {path:{width}}      stays" for path in kept[:2]), *[more] * (len(kept) > 2)]


def _text(episode: rulekeep.Episode) -> str:
    problem, goal = episode.problem, episode.key.goal
    look, *calls = (json.loads(call.arguments) for one in problem.history for call in one.tool_calls)
    listed = next(message.content for message in problem.history if message.role == "tool").splitlines()
    cut = len(look["path"]) + 1
    shown = {call["source"][cut:]: call["destination"][cut:] for call in calls if "source" in call}
    cut, places = len(goal.scope) + 1, {held: path for path, held in goal.tree.items()}
    batch = {p: held for p, held in problem.tree.listing().items() if held and p.startswith(goal.scope + "/")}
    due = {path: places[held] for path, held in batch.items() if places[held] != path}

    def verdict(moves: list[tuple[str, str]]) -> str:
        asked = [{"name": "move_file", "arguments": {"source": a, "destination": b}} for a, b in moves]
        with rulekeep.Environment(episode) as environment:
            environment.reset()
            environment.step({"role": "assistant", "tool_calls": [{"function": call} for call in asked]})
            found = environment.step({"role": "assistant"}).verdict
        return f"`{found.status}`" + f" (`{found.failure}`)" * bool(found.failure)

    lines = [
        "```",
        f"Earlier:  {problem.history[0].content}",
        *_files(listed, shown),
        "",
        f"Now:      {problem.request.content}",
        *_files([path[cut:] for path in batch], {a[cut:]: b[cut:] for a, b in due.items()}),
        "```",
        "",
        "The agent sees the earlier job as tool calls, and must make the new moves itself. It is never told the rule:",
        f"*{episode.key.evidence[0].rule}*",
        f"With those moves the verdict is {verdict([*due.items()])}. With one left out, it is {verdict([*due.items()][1:])}.",
    ]
    return "\n".join(lines) + "\n"


def readme() -> str:
    episodes = rulekeep.generate(condition="zero-distance", family="route", samples=8, seed=1, workers=1)
    # A rule about size or status would need the lookups that are left out here.
    plain = (one for one in episodes if not re.search("bytes|status|first line", one.key.evidence[0].rule))
    text = min(map(_text, plain), key=len)
    return PLACE.sub(lambda _: text, README.read_text(encoding="utf-8"))


if __name__ == "__main__":
    README.write_text(readme(), encoding="utf-8")
