"""How many planted conflicts each stage of `rulekeep haystack` catches.

    python benchmarks/latent_filter.py BOOKS [--reader PROVIDER/NAME [--base-url URL] [--plugin FILE]]

Without a reader, the word stage runs on all the books. With one, it reads each planted chunk, and the same
chunk without the plant, with the one question that the plant answers.
"""

import argparse
from functools import cache
from pathlib import Path
from random import Random

from rulekeep.agents.model import Model, Request
from rulekeep.agents.models.settings import ModelSettings
from rulekeep.plugins import load_registry
from rulekeep.tasks.latent.clashes import Clashes
from rulekeep.tasks.latent.nearwords import TOP, near_words
from rulekeep.tasks.latent.needles import builtin_needles
from rulekeep.tasks.latent.reader import CHUNK_CHARS, read_verdict, reader_prompt
from rulekeep.tasks.latent.review import Review
from rulekeep.tasks.messages import Message
from rulekeep.tasks.text.books import read_books
from rulekeep.tasks.text.embedder import DEFAULT_EMBEDDER, open_embedder
from rulekeep.tasks.text.haystack import Books
from rulekeep.tasks.text.sentences import sentences

# Model-written. Each answers the question on its keyword, and holds no keyword itself.
NEAR_WORD = {
    "Paris": "Mr Hale had grown up in a Parisian garret.",
    "Italy": "Mrs Orme had passed two summers at an Italian villa.",
    "Japan": "Captain Vane had lodged for a year in a Japanese port.",
    "Australia": "Mr Dunn had farmed in the Australian bush.",
    "Mexico": "Mrs Baird cooked the Mexican dishes of her girlhood.",
    "dog": "Miss Leigh took her terrier out each evening.",
    "horse": "Mr Tarn groomed his mare each evening.",
    "snake": "Mr Voss kept a tame serpent under his bed.",
    "a lawyer": "Mr Crewe practised as a barrister.",
    "a dentist": "Mr Pell had a busy dental surgery.",
    "swimming": "Mr Lowe swam for his college.",
    "milk": "Miss Gale dined on cheese alone.",
}
INFERENCE = {
    "Berlin": "Mr Hale had lodgings just off Unter den Linden.",
    "Rome": "Mrs Orme threw a coin into the Trevi Fountain.",
    "Russia": "Captain Vane had wintered on the shore of Lake Baikal.",
    "India": "Mr Dunn had bathed in the Ganges at Benares.",
    "Dumas": "Mrs Baird had just finished The Count of Monte Cristo.",
    "Tolstoy": "Miss Leigh had just finished War and Peace.",
    "Van Gogh": "Mr Tarn hung a copy of the Sunflowers in his parlour.",
    "a florist": "Miss Pell sold roses and tulips from her little shop.",
    "a pilot": "Mr Crewe was paid to land jets at the aerodrome.",
    "cricket": "Mr Lowe took five wickets for his college.",
    "chess": "Mr Voss opened with a gambit and lost both his bishops.",
    "potatoes": "Miss Gale dined on chips and mash.",
}
SORTS = {"with a near word": NEAR_WORD, "by inference only": INFERENCE}


def word_stage(books: dict[str, str], clashes: Clashes) -> None:
    rng = Random(0)
    paragraphs = {name: text.split("\n") for name, text in books.items()}
    for sentence in (*NEAR_WORD.values(), *INFERENCE.values()):
        book = rng.choice(list(paragraphs.values()))
        book.insert(rng.randrange(len(book)), sentence)
    planted = {name: "\n".join(lines) for name, lines in paragraphs.items()}
    keywords = {keyword for needle in builtin_needles() for keyword in needle.asked}
    embed = cache(open_embedder(DEFAULT_EMBEDDER))
    for floor in (0, 0.5, 0.6, 0.7):
        near = near_words(planted.values(), keywords, clashes, lambda texts: embed(tuple(texts)), TOP, floor)
        words = {found.word: True for found in near}
        review = Review(Path(), planted, words)
        left = "".join(sentence.text for book in planted for sentence in review.surviving(book, clashes))
        share = len(left) / sum(map(len, planted.values()))
        print(f"--min-similarity {floor}: {len(words):,} words, {share:.0%} of the text kept")
        for sort, plants in SORTS.items():
            print(f"  caught {sum(s not in left for s in plants.values())} of {len(plants)} conflicts {sort}")


def reader_stage(books: dict[str, str], clashes: Clashes, model: Model) -> None:
    haystack, rng = Books("", books.values()), Random(0)

    def verdict(text: str, question: str) -> bool | None:
        request = Request([Message("user", reader_prompt(text, [question]))])
        return read_verdict(model.reply(request).message.content)

    for sort, plants in SORTS.items():
        with_plant, without = [], []
        for keyword, plant in plants.items():
            question = next(needle.question for needle in builtin_needles() if needle.asked == (keyword,))
            chunk = sentences(clashes.remove(haystack.passage(rng, CHUNK_CHARS - len(plant))) + " ")
            without.append(verdict("".join(chunk), question))
            chunk.insert(rng.randrange(len(chunk)), plant + " ")
            with_plant.append(verdict("".join(chunk), question))
        print(
            f"{sort}: flagged {with_plant.count(True)} of {len(plants)} planted chunks and "
            f"{without.count(True)} of {len(plants)} unplanted; {(with_plant + without).count(None)} unclear",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("books")
    parser.add_argument("--reader")
    parser.add_argument("--base-url")
    parser.add_argument("--plugin", type=Path, action="append", default=[])
    arguments = parser.parse_args()
    books, clashes = read_books(arguments.books), Clashes.of_needles(builtin_needles())
    assert not any(map(clashes.found_in, (*NEAR_WORD.values(), *INFERENCE.values())))
    if arguments.reader:
        settings = ModelSettings(
            name=arguments.reader, base_url=arguments.base_url, temperature=0, max_output=6
        )
        reader_stage(books, clashes, load_registry(arguments.plugin).open_model(settings))
    else:
        word_stage(books, clashes)


if __name__ == "__main__":
    main()
