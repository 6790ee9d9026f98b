"""Narratives as streams of words, with statements of the outcome taken out."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_DEATH = """dead death* died dies dying doa decease* decedent* fatal* killed lifeless expired succumb* perish*
    pronounc* coroner* morgue autops* funeral postmortem next-of-kin passed-away surviv* the-body"""
_CARE = """airlift* air-lift* air-evac* life-flight* lifeflight* flown helicopter* aircraft medevac* medivac*
    airmed* air-care air-methods ambulance* ems emt emts medic medics paramedic* medical* hospital* er icu
    emergency-room trauma* transported transporting taken-to treated treatment surgery cpr resuscitat*"""
_HARM = """injur* uninjured unhurt unharmed hurt incapacitat* life-threatening critical-condition unconscious
    unresponsive pain pains painful sore soreness complain* bleeding bruis* contusion* abrasion* lacerat*
    fractur* concussion* wound* amputat*"""
OUTCOME_WORDS = f"{_DEATH} {_CARE} {_HARM}".split()
# The words around an outcome word betray it too: "was ... at the scene by the county ...".
MASK_REACH = 12
_HARMLESS = r"\b(dead|expired)[ -](end|stop|deer|animal|tree|battery|tag|plate|licen|registr|insur)"
_TITLES = ["officer", "ofc", "trooper", "tpr", "deputy", "sgt", "sergeant", "detective", "mr", "mrs", "ms"]
_ABBREVIATION = r"\b(ofc|tpr|sgt|mr|mrs|ms|dr|st|mt|co|rd|ave|hwy|approx|dept|univ|[ap])\.(?:m\.)?"
_CODE = "maskedcode"
_NUMBERS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_VEHICLE = rf"\b(?:v|veh|vehicle|u|unit|d|driver)\.? ?(?:#|no\.?|number)? ?0?(\d|{'|'.join(_NUMBERS)})\b"
# No ordinary word keeps a digit or has an underscore, so these cannot be mistaken for one.
_FULL_STOP, OWN_VEHICLE, OTHER_VEHICLE = "0", "vehicle_own", "vehicle_other"

Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Corpus:
    """The words of the distinct narratives, end to end."""

    lexicon: list[str]
    words: Positions
    """Each word, as a position in `lexicon`."""
    sentences: Positions
    documents: Positions
    document_of_row: Positions
    sources: Positions
    """The narrative that each document is a reading of."""

    @property
    def size(self) -> int:
        return len(self.sources)


@dataclass(frozen=True)
class Reader:
    """Says where a table's narratives are, and which words to mask in them."""

    column: str
    vehicle_column: str | None
    masked: list[str]

    @property
    def columns(self) -> list[str]:
        return [self.column, self.vehicle_column] if self.vehicle_column else [self.column]

    def read(self, table: pa.Table, *, as_occupant: bool = False) -> Corpus:
        """The table's narratives. Read `as_occupant`, each vehicle is the person's own or another."""
        texts = table[self.column].cast(pa.large_string()).fill_null("")
        distinct = pc.dictionary_encode(texts.combine_chunks())
        lexicon, words, sentences, documents = _split(_normalise(self._without_codes(distinct.dictionary)))
        kept = ~_near(words, sentences, self._masked_at(lexicon, words, sentences))
        follows_title = np.roll(np.isin(lexicon, _TITLES)[words], 1) & (np.diff(sentences, prepend=-1) == 0)
        kept &= ~follows_title  # probably a name
        rows = distinct.indices.to_numpy().astype(np.int64)
        corpus = Corpus(
            lexicon, words[kept], sentences[kept], documents[kept], rows, np.arange(len(distinct.dictionary))
        )
        if as_occupant and self.vehicle_column:
            return _as_occupants(corpus, table[self.vehicle_column])
        return corpus

    def _without_codes(self, texts: pa.Array) -> pa.Array:
        """Numbers are about to be dropped, so masked radio codes such as 10-46 become a word first."""
        codes = [r"\W*".join(re.findall(r"[^\W_]+", code)) for code in self.masked if re.search(r"\d", code)]
        return pc.replace_substring_regex(texts, rf"(?i)\b(?:{'|'.join(codes)})\b", _CODE) if codes else texts

    def _masked_at(self, lexicon: list[str], words: Positions, sentences: Positions) -> NDArray[np.bool_]:
        names = pa.array(lexicon, pa.string())

        def is_any(patterns: list[str]) -> NDArray[np.bool_]:
            choices = "|".join(pattern.replace("*", ".*") for pattern in patterns)
            return np.asarray(pc.match_substring_regex(names, f"^(?:{choices})$"))[words]

        phrases = [re.findall(r"[^\W_]+\*?", phrase.lower()) for phrase in self.masked]
        found = is_any([_CODE, *(phrase[0] for phrase in phrases if len(phrase) == 1)])
        for phrase in (phrase for phrase in phrases if len(phrase) > 1):
            starts = np.arange(len(words) - len(phrase) + 1)
            for step, word in enumerate(phrase):
                starts = starts[is_any([word])[starts + step]]
            found[starts[sentences[starts] == sentences[starts + len(phrase) - 1]]] = True
        return found


def _normalise(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_lower(texts)
    for pattern, replacement in (
        (r"\bd\.o\.a\b\.?", "doa"),
        (_ABBREVIATION, r"\1 "),
        (_HARMLESS, r"\1\2"),
        (_VEHICLE, r" vehicle_\1 "),
        # A number that is not a vehicle's may be a plate, a phone or a house.
        (r"(^|[^_])\d+(?:\.\d+)?", r"\1 "),
        (r"[.;!?]+", f" {_FULL_STOP} "),
        (r"[^\pL\d_ ]+", " "),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _split(texts: pa.Array) -> tuple[list[str], Positions, Positions, Positions]:
    lists = pc.ascii_split_whitespace(texts)
    coded = pc.dictionary_encode(pc.list_flatten(lists))
    documents = pc.list_parent_indices(lists).to_numpy()
    spelt = {f"vehicle_{word}": f"vehicle_{digit}" for word, digit in _NUMBERS.items()}
    names = [spelt.get(name, name) for name in coded.dictionary.to_pylist()]
    lexicon, merged = np.unique(np.array([*names, OWN_VEHICLE, OTHER_VEHICLE], object), return_inverse=True)
    words = merged[coded.indices.to_numpy()]
    sentences = np.cumsum((lexicon == _FULL_STOP)[words]) + documents
    is_word = np.array([len(name) > 1 for name in lexicon])[words]
    return lexicon.tolist(), words[is_word], sentences[is_word], documents[is_word]


def _near(words: Positions, sentences: Positions, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The words within `MASK_REACH` of a marked one, in its sentence."""
    near, centres = np.zeros(len(words), bool), np.flatnonzero(marked)
    for step in range(-MASK_REACH, MASK_REACH + 1):
        others = np.clip(centres + step, 0, len(words) - 1)
        near[others[sentences[others] == sentences[centres]]] = True
    return near


def _as_occupants(corpus: Corpus, vehicles: pa.ChunkedArray) -> Corpus:
    """One copy of each narrative for each vehicle whose occupants are in the rows."""
    coded = pc.dictionary_encode(vehicles.cast(pa.string()).fill_null("").combine_chunks())
    position = {name: place for place, name in enumerate(corpus.lexicon)}
    names = [f"vehicle_{number.lstrip('0')}" for number in coded.dictionary.to_pylist()]
    own_word = np.array([position.get(name, -1) for name in names], np.int64)
    pairs, rows = np.unique(
        corpus.document_of_row * len(names) + coded.indices.to_numpy(), return_inverse=True
    )
    source, vehicle = np.divmod(pairs, max(len(names), 1))

    starts = np.searchsorted(corpus.documents, np.arange(corpus.size + 1))
    lengths = np.diff(starts)[source]
    documents = np.repeat(np.arange(len(pairs)), lengths)
    copied = np.arange(len(documents)) + (starts[source] - (lengths.cumsum() - lengths))[documents]
    words = corpus.words[copied]
    is_vehicle = np.array([name.startswith("vehicle_") for name in corpus.lexicon])[words]
    roles = np.where(words == own_word[vehicle][documents], position[OWN_VEHICLE], position[OTHER_VEHICLE])
    is_new = np.diff(corpus.sentences[copied], prepend=-1) != 0
    sentences = np.cumsum(is_new) + documents
    return Corpus(corpus.lexicon, np.where(is_vehicle, roles, words), sentences, documents, rows, source)
