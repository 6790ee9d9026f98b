"""Narratives as arrays of word numbers, and as the people in each vehicle would read them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# No ordinary word has an underscore, so these cannot be mistaken for one.
OWN_VEHICLE, OTHER_VEHICLE = "vehicle_own", "vehicle_other"
# Counting terms takes many times the text's own memory, so it goes by passages of about this length.
PASSAGE_WORDS = 200_000

Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Passage:
    """The words of some documents, end to end. A document is one reading of one narrative."""

    words: Positions
    sentences: Positions
    documents: Positions
    narrative_of_document: Positions


@dataclass(frozen=True)
class Corpus:
    """The words of a table's distinct narratives, end to end."""

    lexicon: list[str]
    words: Positions
    """Each word, as a position in `lexicon`."""
    sentences: Positions
    starts: Positions
    """Where each narrative begins, and then where the last one ends."""
    narrative_of_row: Positions
    vehicle_of_row: Positions | None
    """The word for each row's own vehicle, or -1 if no narrative has it."""

    def passages(self, as_occupant: bool = False) -> tuple[Iterator[Passage], Positions]:
        """The documents, and which one each row has.

        Read `as_occupant`, a narrative has a document for each vehicle that its rows are in, where
        every vehicle is either the person's own or another.
        """
        vehicles = self.vehicle_of_row if as_occupant else None
        span = len(self.lexicon) + 1
        readings, document_of_row = np.unique(
            self.narrative_of_row * span + (0 if vehicles is None else vehicles + 1), return_inverse=True
        )
        cuts = np.flatnonzero(np.diff(self.starts[readings // span] // PASSAGE_WORDS)) + 1
        is_vehicle = np.array([name.startswith("vehicle_") for name in self.lexicon]) & (vehicles is not None)
        own, other = self.lexicon.index(OWN_VEHICLE), self.lexicon.index(OTHER_VEHICLE)

        def passage(narratives: Positions, own_words: Positions) -> Passage:
            lengths = self.starts[narratives + 1] - self.starts[narratives]
            documents = np.repeat(np.arange(len(narratives)), lengths)
            copied = np.arange(len(documents)) + (self.starts[narratives + 1] - lengths.cumsum())[documents]
            words = self.words[copied]
            words = np.where(is_vehicle[words], np.where(words == own_words[documents], own, other), words)
            sentences = np.cumsum(np.diff(self.sentences[copied], prepend=-1) != 0) + documents
            return Passage(words, sentences, documents, narratives)

        return (passage(part // span, part % span - 1) for part in np.split(readings, cuts)), document_of_row
