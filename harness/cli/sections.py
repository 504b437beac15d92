"""Help in sections: the few flags that most runs need, and then the rest by where they are declared."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

COMMON = ("model", "scaffold", "task", "length", "samples", "seed", "max_cost", "dry_run", "out", "help")


class Sectioned(TyperCommand):
    """For a command made by `with_flags`, which notes each flag's section."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        titles: dict[str, str] = getattr(self.callback, "sections", {})
        sections: dict[str, list[tuple[str, str]]] = defaultdict(
            list, {"Arguments": [], "Common options": []}
        )
        order = {name: place for place, name in enumerate(COMMON)}
        for flag in sorted(self.get_params(ctx), key=lambda flag: order.get(flag.name or "", len(order))):
            title = "Common options" if flag.name in COMMON else titles.get(flag.name or "", "Common options")
            if record := flag.get_help_record(ctx):
                sections["Arguments" if flag.param_type_name == "argument" else title].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
