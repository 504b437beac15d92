"""`rulekeep haystack`: find what in a folder of books could pass for an answer, and remove it."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from rulekeep.agents.model import ModelError, Overflow, Usage
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.budget.prices import cost
from rulekeep.cli import printable
from rulekeep.config.validation import validated
from rulekeep.plugins import load_registry
from rulekeep.runs.haystack_reader import Replies, read_chunks
from rulekeep.sandbox.errors import InputError
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.nearwords import FLOOR, TOP, NearWord, near_words
from rulekeep.tasks.latent.needlefile import needles_source, open_needles
from rulekeep.tasks.latent.reader import Chunk, chunks, question_batches, reader_prompt
from rulekeep.tasks.latent.review import Review, open_review
from rulekeep.tasks.seeds import label_hash
from rulekeep.tasks.text.books import MIN_CHARACTERS, read_books
from rulekeep.tasks.text.embedder import DEFAULT_EMBEDDER, open_embedder
from rulekeep.tasks.text.tokens import get_tokenizer


def command(
    books: Annotated[Path, typer.Argument(help="A folder of .txt files. It is never changed.")],
    review: Annotated[Path, typer.Option(help="The file of findings, to edit.")] = Path("review.txt"),
    apply: Annotated[
        Path | None, typer.Option(help="Run no stage: write the books to this folder, less what is dropped.")
    ] = None,
    needles: Annotated[Path | None, typer.Option(help="A needle set in NoLiMa's format.")] = None,
    words: Annotated[bool, typer.Option(help="Run the word stage. It needs the embeddings extra.")] = True,
    embedder: Annotated[str, typer.Option(help="A Hugging Face encoder.")] = DEFAULT_EMBEDDER,
    top: Annotated[int, typer.Option(min=1, help="The nearest words to list for each keyword.")] = TOP,
    min_similarity: Annotated[float, typer.Option(min=-1, max=1, help="Leave out words less near.")] = FLOOR,
    reader: Annotated[str | None, typer.Option(help="Run the reader stage with this PROVIDER/NAME.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The reader's address.")] = None,
    max_output: Annotated[int | None, typer.Option(help="The limit on each of its replies.")] = None,
    plugin: Annotated[list[Path] | None, typer.Option(help="A file that offers the reader.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Read only so many chunks.")] = None,
    questions_per_call: Annotated[int, typer.Option(min=1, help="Fewer suit a weak reader.")] = 50,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Reader calls at once.")] = 4,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the reader's calls, and stop.")] = False,
) -> None:
    """Find words and passages in BOOKS that could pass for a needle, and list them in a review file.

    Edit the file, repeat until the reader flags nothing new, then write the clean haystack with --apply.
    """
    if apply and (reader or dry_run):
        raise InputError("--apply runs no stage. Run --reader or --dry-run first, without it.")
    if dry_run and not reader:
        raise InputError("--dry-run counts the reader's calls. Name one with --reader.")
    pool = open_needles(needles_source(needles) if needles else None)
    clashes, findings = Clashes.of_needles(pool), open_review(review, read_books(books))
    if apply:
        return _apply(findings, clashes, apply)
    given = {"name": reader, "base_url": base_url, "max_output": max_output}
    settings = validated(ModelSettings, given, "--reader") if reader else None
    model = load_registry(plugin or ()).open_model(settings) if settings and not dry_run else None
    if not dry_run:
        embed = open_embedder(embedder) if words else None
        findings.prepare()
        if embed:
            print("Embedding the books' words. On a CPU this takes a minute or two.", file=sys.stderr)
            keywords = {keyword for needle in pool for keyword in needle.asked}
            _list(
                findings, near_words(findings.books.values(), keywords, clashes, embed, top, min_similarity)
            )
    if settings:
        replies = Replies(review.with_name(review.name + ".replies.jsonl"), settings)
        chosen, batches = _chosen(findings, clashes, sample), question_batches(pool, questions_per_call)
        _announce(settings, replies, chosen, batches)
        if model is None:
            return None
        _read(read_chunks(findings, chosen, batches, model, replies, concurrency), len(chosen))
    print(f"Edit {printable(review)}, then write the clean books with --apply DIR.")
    return None


def _list(review: Review, near: Iterable[NearWord]) -> None:
    """Commonest first, since those are the lines most worth a person's time."""
    ranked = sorted(near, key=lambda found: (-found.uses, found.word, -found.similarity))
    print(f"Word stage: {sum(review.add_word(found.word, found.note) for found in ranked):,} new words.")


def _chosen(review: Review, clashes: Clashes, sample: int | None) -> list[Chunk]:
    """A sample is of the same places in every pass, and a larger one holds a smaller."""
    chosen = list(chunks(review, clashes))
    if sample:
        places = sorted([*review.spans, *(c.span for c in chosen)], key=lambda span: label_hash(*span))
        sampled = set(list(dict.fromkeys(places))[:sample])
        chosen = [chunk for chunk in chosen if chunk.span in sampled]
    return [chunk for chunk in chosen if chunk.span not in review.spans]


def _announce(
    settings: ModelSettings, replies: Replies, chosen: Sequence[Chunk], batches: Sequence[Sequence[str]]
) -> None:
    prompts = (reader_prompt(chunk.text, questions) for chunk in chosen for questions in batches)
    sizes = Counter(get_tokenizer().count(prompt) for prompt in prompts if prompt not in replies)
    prices = [(cost(settings, Usage(input=size)), calls) for size, calls in sizes.items()]
    known = [price * calls for price, calls in prices if price is not None]
    price = f"${sum(known):,.2f}" if len(known) == len(prices) else "price unknown"
    tokens = sum(size * calls for size, calls in sizes.items())
    print(
        f"Reader stage: {len(chosen):,} chunks, {sizes.total():,} calls, {tokens:,} input tokens ({price})."
    )


def _read(outcomes: Iterable[str], total: int) -> None:
    console = Console(stderr=True)
    try:
        counts = Counter(track(outcomes, "Reading", total, console=console, disable=not console.is_terminal))
    except (ModelError, Overflow) as error:
        print(f"The reader failed: {printable(error)}", file=sys.stderr)
        print("Its replies so far are kept. Repeat the command to go on.", file=sys.stderr)
        raise typer.Exit(1) from error
    print(f"{counts['flagged']:,} flagged, {counts['unclear']:,} unclear, {counts['clean']:,} clean.")
    if counts["clean"] < total:
        print("Review those, then repeat the command until all are clean.")


def _apply(review: Review, clashes: Clashes, folder: Path) -> None:
    if not review.path.exists():
        raise InputError(f"There is no review file {review.path}. Run the command without --apply first.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Give a new one to --apply.")
    texts = {book: text for book in review.books if (text := review.filtered(book, clashes))}
    kept = sum(len(text) - text.count("\n\n") for text in texts.values())
    if kept < MIN_CHARACTERS:
        raise InputError(f"{review.path} drops nearly all the text. Change some lines to `keep`.")
    folder.mkdir(parents=True, exist_ok=True)
    for book, text in texts.items():
        (folder / book).write_text(text + "\n", encoding="utf-8")
    share = kept / sum(map(len, review.books.values()))
    print(f"Kept {share:.1%} of the text. Use it with --haystack {printable(folder)}")
