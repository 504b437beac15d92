"""Writes docs/gallery.md from the rule families themselves: python docs/gallery.py"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from rulekeep.tasks.fs import meanings
from rulekeep.tasks.fs.bounds import admits
from rulekeep.tasks.fs.effects import enact
from rulekeep.tasks.fs.family import Action, FileFamily, FileRule
from rulekeep.tasks.fs.files import File
from rulekeep.tasks.fs.journal import Journal
from rulekeep.tasks.fs.selectors import EVERYTHING
from rulekeep.tasks.fs.themes import THEMES
from rulekeep.tasks.latent.needles import builtin_needles, with_character
from rulekeep.tasks.library import builtin_library
from rulekeep.tasks.symbolic.domain import SymbolicDomain
from rulekeep.tasks.symbolic.steps import OperatorFamily

HEAD = """\
# Gallery of rule families

Every family that `--family` can name, with some of its rules at work. `python docs/gallery.py` writes this
page from the code, and a test fails when it is out of date. To add a family, see [plug-ins](plugins.md).
"""
FILES = """\
A rule is a selector, which picks files, and one of these actions. Selectors test a word in the name, the
extension, a folder, the date, the size or the status, in up to three clauses. Folders and words come from
the episode's theme; the counts here are for `accounts`. Each example is of a file that was picked.
"""
OPERATORS = "A rule is one of these steps. From `--complexity 2`, extra steps follow it under a condition.\n"
NEEDLES = "Here a family is a kind of association. The needles are model-written.\n"
ROWS = 3

SINGLES = [
    "inbox/harbor_invoice_2024-03-18_v2.pdf",
    "review/paid/draft_maple_quote_2023-11-02_v5_final.csv",
    "inbox/hold/Orion_Order_2024-09-27_V7_Signed.docx",
]
RELATIVES = {
    "versions": [f"inbox/harbor_invoice_2024-03-18_v{version}.pdf" for version in (2, 6)],
    "sidecars": [f"audit/harbor_invoice_2024-03-18_v2.{extension}" for extension in ("meta", "pdf")],
}
TAKEN = [f"{folder}/harbor_invoice_2024-03-18_v2.pdf" for folder in ("inbox", "kept", "stored")]
BY_MEANING = ["north/heron_photo_2024-03-18_v2.jpg"]


def page() -> str:
    library, lines = builtin_library(), [HEAD]
    for name, domain in library.domains.items():
        families = [family for family in library.families.values() if family.domain == name]
        lines.append(f"## `--domain {name}`\n")
        if name == "latent":
            lines += [NEEDLES, *table(["family", "needle", "question"], list(needle_rows()))]
            continue
        lines.append(OPERATORS if isinstance(domain, SymbolicDomain) else FILES)
        for family in sorted(families, key=lambda family: family not in domain.families):
            lines.append(f"### {family.name}\n")
            lines += actions(family) if isinstance(family, FileFamily) else steps(family, domain)
    return "\n".join(lines)


def actions(family: FileFamily) -> list[str]:
    by_meaning = family.picks_by == "meaning"
    variants = list(family.variants(meanings.THEME if by_meaning else THEMES["accounts"]))
    samples = BY_MEANING if by_meaning else SINGLES
    groups = [RELATIVES[family.relatives]] if family.relatives else [[path] for path in samples]
    if family.name == "collision":
        groups = [TAKEN]
    rows = []
    for variant in spread([v for v in variants if any(fates(Action(family, v), g) for g in groups)]):
        turn = len(rows) % len(groups)
        changing = (paths for paths in groups[turn:] + groups[:turn] if fates(Action(family, variant), paths))
        before = next(changing)
        rows.append(
            [family.describe(variant), listed(before), listed(fates(Action(family, variant), before))]
        )
    note = " Its selectors test what a word means, such as being a bird." if by_meaning else ""
    head = f"A procedure may {family.summary}. Variants: {len(variants)}.{note}\n"
    return [head, *table(["action", "before", "after"], rows)]


def fates(action: Action, paths: Sequence[str]) -> list[str]:
    """Empty unless the action changes these files, and an episode could show that."""
    group = tuple(
        File(path, path, 420, "open", f"Edited 2025-01-{9 - n:02}.") for n, path in enumerate(paths)
    )
    rule = FileRule(EVERYTHING, action)
    if (after := rule.apply(group)) == group or not admits(rule, group, after):
        return []
    files, logs = enact([after], Journal())
    kept = [new.path for file in group for new in files if new.origin == file.origin]
    return [*kept, *(f"{log} gains: {line}" for log, lines in logs.items() for line in lines)] or ["nothing"]


def steps(family: OperatorFamily, domain: SymbolicDomain) -> list[str]:
    every, values, rng, rows = list(family.steps()), domain.values, Random(family.name), []
    for step in spread(every):
        first = values.draw(rng)
        arguments = (first, values.draw_operand(first, rng))[: step.arity]
        result = values.write(values.wrap(step.work(*arguments)))
        rows.append([f"`{step.words}`", f"`f({', '.join(map(values.write, arguments))}) = {result}`"])
    return [f"{family.summary} Steps: {len(every)}.\n", *table(["step", "example"], rows)]


def needle_rows() -> Iterator[list[str]]:
    firsts = {needle.association: needle for needle in reversed(builtin_needles()) if needle.hops}
    for kind, needle in sorted(firsts.items()):
        yield [f"`{kind}`", with_character(needle.text, needle.characters[0]), needle.question]


def spread(items: Sequence) -> list:
    places = {round(number * (len(items) - 1) / (ROWS - 1)) for number in range(ROWS)}
    return [items[place] for place in sorted(places)]


def listed(paths: Sequence[str]) -> str:
    return "<br>".join(path if path == "nothing" else f"`{path}`" for path in paths)


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [heads, ["---"] * len(heads), *rows]
    return [*("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells), ""]


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
