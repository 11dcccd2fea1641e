"""Packed words to a set of tokens: each word, each pair of neighbours, each long word's stem.

Every token is a span of the packed bytes, so one running polynomial hashes them all in a few
array operations. Readable names are made only when someone needs them.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from filterd.tokens.fields import FIELD_LIMIT, PREFIXES, Field
from filterd.tokens.folding import rejoin

STEM_BYTES = 5
MAX_PACKED_BYTES = 64 * 1024
MAX_NAME_BYTES = 80
WORD, PAIR, STEM = range(3)

_BASE = 0x9E3779B97F4A7C15
_POWERS = np.full(MAX_PACKED_BYTES, _BASE, np.uint64).cumprod()
_INVERSES = np.full(MAX_PACKED_BYTES, pow(_BASE, -1, 2**64), np.uint64).cumprod() * np.uint64(_BASE)
_PLACES = np.arange(1 << 16, dtype=np.uint64)
_PLACE_BITS = np.uint64(0xFFFF)
_HASH_BITS = ~_PLACE_BITS
_MIXING_SHIFT = np.uint64(29)
_ASIDE, _BODY = bytes([Field.ASIDE]), bytes([Field.BODY])
_SPACED = bytes(32 if byte < FIELD_LIMIT else byte for byte in range(256))
_PAIRED = np.ones(FIELD_LIMIT, bool)
_PAIRED[[Field.ASIDE, Field.LINK, Field.DOMAIN]] = False
_KINDS = np.arange(3)[:, None] * FIELD_LIMIT


@dataclass(slots=True)
class Tokens:
    """Distinct tokens. A token that occurs twice is described by its first occurrence."""

    hashes: NDArray[np.int64]
    kinds: NDArray[np.intp]  # FIELD_LIMIT times WORD, PAIR or STEM, plus the field
    positions: NDArray[np.intp]  # of the word that the token starts with
    length: int  # in words
    body: range  # its positions; the headers lie before it, and the unseen text after
    _packed: bytes
    _starts: NDArray[np.intp]
    _ends: NDArray[np.intp]
    _places: NDArray[np.intp]

    def subset(self, chosen: NDArray[np.bool_]) -> "Tokens":
        return replace(
            self,
            hashes=self.hashes[chosen],
            kinds=self.kinds[chosen],
            positions=self.positions[chosen],
            _places=self._places[chosen],
        )

    def names(self, chosen: NDArray[np.intp]) -> list[str]:
        """Such as `pills`, `cheap pills`, `pharm*` and `subject:cheap`."""
        text = self._packed.translate(_SPACED)
        starts = self._starts[self.positions[chosen]]
        ends = np.minimum(self._ends[self._places[chosen]], starts + MAX_NAME_BYTES)
        kinds = self.kinds[chosen].tolist()
        return [
            f"{text[start:end].decode(errors='ignore')}*"
            if kind >= STEM * FIELD_LIMIT
            else PREFIXES[kind % FIELD_LIMIT]
            + rejoin(text[start : end - 1].decode(errors="ignore"))
            for start, end, kind in zip(starts.tolist(), ends.tolist(), kinds, strict=True)
        ]


def tokenise(packed: bytes) -> Tokens:
    text = np.frombuffer(packed, np.uint8)
    separators = (text < FIELD_LIMIT).nonzero()[0]
    fields = text.take(separators)
    count = len(separators)
    bounds = np.zeros(count + 1, np.intp)
    np.add(separators, 1, out=bounds[1:])
    starts = bounds[:-1]

    # A word or pair spans its separator too, which keeps the fields apart. Where there is no pair
    # or stem, the word stands in, and goes with the other repeats.
    ends = np.empty((3, count), np.intp)
    ends[:] = bounds[1:]
    has_pair = (fields[1:] == fields[:-1]) & _PAIRED.take(fields[1:])
    np.copyto(ends[PAIR, :-1], bounds[2:], where=has_pair)
    stem_ends = starts + STEM_BYTES
    np.copyto(ends[STEM], stem_ends, where=(stem_ends < separators) & (fields == Field.BODY.value))

    sums = np.zeros(len(text) + 1, np.uint64)
    sums[1:] = np.frombuffer(packed.replace(_ASIDE, _BODY), np.uint8)
    sums[1:] *= _POWERS[: len(text)]
    sums.cumsum(out=sums)
    spans = sums.take(ends)
    spans -= sums.take(starts)
    spans *= _INVERSES.take(starts)
    hashes = spans.ravel()

    # Sorting hashes that carry their own place is several times faster than np.unique.
    marked = hashes & _HASH_BITS
    marked |= _PLACES[: 3 * count]
    marked.sort()
    is_first = np.ones(3 * count, bool)
    np.greater(marked[1:] ^ marked[:-1], _PLACE_BITS, out=is_first[1:])
    places = (marked.compress(is_first) & _PLACE_BITS).view(np.intp)
    hashes = hashes.take(places)
    hashes ^= hashes >> _MIXING_SHIFT
    positions = places - places // count * count
    kinds = (_KINDS + fields).take(places)
    order = fields.tobytes()
    shown = len(order.rstrip(_ASIDE))
    body = range(len(order[:shown].rstrip(_BODY)), shown)
    return Tokens(
        hashes.view(np.int64), kinds, positions, count, body, packed, starts, ends.ravel(), places
    )
