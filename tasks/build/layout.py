"""Lays evidence out along a prompt, and fills the gaps with distractors to an exact length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from random import Random

from rulekeep.tasks.domain import Block
from rulekeep.tasks.seeds import stream
from rulekeep.tasks.spec import Distractor, Spec

_PROSE_CHARACTERS = (1_500, 9_000)
_CHARACTERS_PER_TOKEN = 6
"""More than prose ever averages, so that a passage of this size per token is long enough to cut."""


@dataclass(frozen=True)
class Piece:
    """A block with its length."""

    block: Block
    tokens: int
    evidence: int | None = None
    """Which showing of the hidden rules this is, if it is one."""
    asks: bool = False
    """Whether it is a scored request."""


@dataclass(frozen=True)
class Frame:
    """The pieces that a history must hold, in order, between its prefix and its last request."""

    pieces: Sequence[Piece]
    anchor: int
    """How many of them lie up to the end of the last evidence."""
    prefix: int
    request: int

    @property
    def head(self) -> int:
        return self.prefix + sum(piece.tokens for piece in self.pieces[: self.anchor])

    @property
    def natural(self) -> int:
        return self.prefix + sum(piece.tokens for piece in self.pieces) + self.request


def draw_position(within: float | tuple[float, float] | None, seed: int, index: int) -> float | None:
    """Where a sample's last evidence ends. No dial reaches it, so neither length nor edits move it."""
    if not isinstance(within, tuple):
        return within
    return round(stream("position", seed, index).uniform(*within), 3)


def shortest(frame: Frame, share: float | None) -> int:
    """The least length for a frame whose last evidence must end at this share of it, if at any."""
    if not share:
        return frame.natural
    tail = ceil((frame.natural - frame.head) / (1 - share)) if share < 1 else 0
    return max(frame.natural, ceil(frame.head / share), tail)


def gaps(spec: Spec, frame: Frame, length: int, share: float | None, rng: Random) -> list[int]:
    """The distractor tokens before each piece, and after the last. The evidence ends near `share`."""
    free, count = length - frame.natural, len(frame.pieces)
    # Evidence that opened the history would stand out among other jobs. Among prose alone it opens it.
    lead = 1 if "lookalikes" in spec.distractors or (share is not None and frame.anchor == 1) else 0
    weights = _uneven(count + 1, rng)
    before, after = [lead * weights[0], *weights[1 : frame.anchor]], weights[frame.anchor :]
    if share is None:
        return _split(free, before + after)
    early = min(max(round(share * length) - frame.head, 0), free)
    return _split(early, before) + _split(free - early, after)


def live_gaps(frame: Frame, length: int, rng: Random) -> list[int]:
    """The same for a frame with requests in it, which are spread over the whole length."""
    ends = [-1, *(at for at, piece in enumerate(frame.pieces) if piece.asks), len(frame.pieces)]
    rooms = stretches(length - frame.natural, len(ends) - 1, rng)
    # Drawn first, so that the gap after a stretch's last showing does not depend on how many it holds.
    early = [round(room * rng.uniform(0.05, 0.95)) for room in rooms]
    sizes = []
    for (start, end), room, before in zip(pairwise(ends), rooms, early, strict=True):
        showings = end - start - 1
        sizes += [*_split(before, _uneven(showings, rng)), room - before] if showings else [room]
    return sizes


def stretches(total: int, count: int, rng: Random) -> list[int]:
    """A share of `total` for the history before each request. They differ by a factor of up to three."""
    return _split(total, [rng.randint(50, 150) for _ in range(count)])


def _uneven(count: int, rng: Random) -> list[int]:
    """Even gaps would put each showing at a place that a reader could work out."""
    return [25 + round(100 * rng.expovariate(1)) for _ in range(count)]


def _split(total: int, weights: Sequence[int]) -> list[int]:
    parts = [total * weight // (sum(weights) or 1) for weight in weights]
    parts[-1] += total - sum(parts)
    return parts


class Filler:
    """Writes distractors, keeping each kind near its share."""

    def __init__(
        self,
        shares: Mapping[Distractor, float],
        makers: Mapping[Distractor, Callable[[], Block]],
        prose: Callable[[str], Block],
        passage: Callable[[int], str],
        measure: Callable[[Block], int],
        rng: Random,
    ) -> None:
        self._shares, self._makers = shares, makers
        self._prose, self._passage, self._measure, self._rng = prose, passage, measure, rng
        self.used: dict[Distractor, int] = dict.fromkeys([*shares, "prose"], 0)

    def fill(self, room: int, exact: bool = False, opening: Distractor | None = None) -> list[Piece]:
        """Pieces of at most `room` tokens in all; if `exact`, within a few tokens of it."""
        pieces: list[Piece] = []
        kinds = list(self._shares)
        while kinds and room > 0:
            kind = opening if opening in kinds and opening else self._neediest(kinds)
            piece, opening = self._make(kind, room), None
            if piece is None or piece.tokens > room:
                kinds.remove(kind)
                continue
            if piece.block.keep:
                piece.block.keep()
                # Let go of the state that it holds, or a long history would keep every one.
                piece = Piece(Block(piece.block.messages, piece.block.events), piece.tokens)
            pieces.append(piece)
            self.used[kind] += piece.tokens
            room -= piece.tokens
        while exact and (padding := self._cut_prose(min(room, 2000))):
            # Anywhere but always at the end, where it would flag the evidence that follows.
            pieces.insert(self._rng.randint(0, len(pieces)), padding)
            self.used["prose"] += padding.tokens
            room -= padding.tokens
        return pieces

    def _neediest(self, kinds: Sequence[Distractor]) -> Distractor:
        """The kind furthest behind its share, with enough noise that the kinds keep no rhythm."""
        noise = min(sum(self.used.values()) // 4 + 100, 6000)
        return min(kinds, key=lambda kind: self.used[kind] / self._shares[kind] + self._rng.random() * noise)

    def _make(self, kind: Distractor, room: int) -> Piece | None:
        if kind != "prose":
            block = self._makers[kind]()
            return Piece(block, self._measure(block))
        if room < 100:
            return None
        most = max(400, int(min(room, sum(self.used.values()) + room / 4) * self._shares[kind] * 3))
        block = self._prose(self._passage(min(self._rng.randint(*_PROSE_CHARACTERS), most)))
        return Piece(block, self._measure(block))

    def _cut_prose(self, room: int) -> Piece | None:
        """The longest start of a passage that fits, found by halving."""
        if room < 8:
            return None
        text = self._passage(room * _CHARACTERS_PER_TOKEN)
        best, low, high = None, 0, len(text) + 1
        while high - low > 4:
            middle = (low + high) // 2
            block = self._prose(text[:middle].rsplit(" ", 1)[0].rstrip())
            if (tokens := self._measure(block)) <= room:
                best, low = Piece(block, tokens), middle
            else:
                high = middle
        return best


def lay_out(frame: Frame, sizes: Sequence[int], filler: Filler, show: bool) -> Iterator[Piece]:
    """The history, written no further than it is read. Without `show`, distractors replace the evidence."""
    owed, others = 0, 0
    for number, (size, piece) in enumerate(zip(sizes, [*frame.pieces, None], strict=True)):
        # The anchor and each request must land exactly; elsewhere what is left over passes to the next gap.
        exact = piece is None or piece.asks or number == frame.anchor - 1
        # The showing that a request asks for should not be the latest.
        latest = piece is None or (piece.asks and filler.used.get("lookalikes", 0) == others)
        filling = filler.fill(owed + size, exact, "lookalikes" if latest else None)
        owed += size - sum(each.tokens for each in filling)
        yield from filling
        if piece and piece.evidence is not None:
            others = filler.used.get("lookalikes", 0)
        if piece and (show or piece.evidence is None):
            yield piece
        elif piece:
            owed += piece.tokens
