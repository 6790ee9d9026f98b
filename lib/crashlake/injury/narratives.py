"""Narratives as streams of words, with statements of the outcome taken out."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crashlake.injury.corpus import OTHER_VEHICLE, OWN_VEHICLE, Corpus, Positions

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
_FULL_STOP = "0"  # no ordinary word keeps a digit


@dataclass(frozen=True)
class Reader:
    """Says where a table's narratives are, and which words to mask in them."""

    column: str
    vehicle_column: str | None
    masked: list[str]

    @property
    def columns(self) -> list[str]:
        return [self.column, self.vehicle_column] if self.vehicle_column else [self.column]

    def read(self, table: pa.Table) -> Corpus:
        texts = pc.dictionary_encode(
            table[self.column].cast(pa.large_string()).fill_null("").combine_chunks()
        )
        lexicon, words, sentences, narratives = _split(_normalise(self._without_codes(texts.dictionary)))
        is_title = _is_any(lexicon, _TITLES)[words]
        is_name = np.roll(is_title, 1) & (np.diff(sentences, prepend=-1) == 0)
        kept = ~is_name & ~_near(sentences, self._masked_at(lexicon, words, sentences))
        return Corpus(
            lexicon,
            words[kept],
            sentences[kept],
            starts=np.searchsorted(narratives[kept], np.arange(len(texts.dictionary) + 1)),
            narrative_of_row=texts.indices.to_numpy().astype(np.int64),
            vehicle_of_row=_vehicle_words(lexicon, table[self.vehicle_column])
            if self.vehicle_column
            else None,
        )

    def _without_codes(self, texts: pa.Array) -> pa.Array:
        """Numbers and lone letters are about to be dropped, so 10-46 or x-ray, if masked, becomes a word first."""
        codes = [
            r"\W*".join(word.replace("*", r"\w*") for word in _words_of(code))
            for code in self.masked
            if re.search(r"\d|\b[^\W_]\b", code)
        ]
        return pc.replace_substring_regex(texts, rf"(?i)\b(?:{'|'.join(codes)})\b", _CODE) if codes else texts

    def _masked_at(self, lexicon: list[str], words: Positions, sentences: Positions) -> NDArray[np.bool_]:
        phrases = list(map(_words_of, self.masked))
        found = _is_any(lexicon, [_CODE, *(phrase[0] for phrase in phrases if len(phrase) == 1)])[words]
        for phrase in (phrase for phrase in phrases if len(phrase) > 1):
            starts = np.flatnonzero(_is_any(lexicon, phrase[:1])[words[: 1 - len(phrase)]])
            for step in range(1, len(phrase)):
                starts = starts[_is_any(lexicon, [phrase[step]])[words[starts + step]]]
            found[starts[sentences[starts] == sentences[starts + len(phrase) - 1]]] = True
        return found


def _words_of(phrase: str) -> list[str]:
    return re.findall(r"[^\W_]+\*?", phrase.lower())


def _is_any(lexicon: list[str], patterns: list[str]) -> NDArray[np.bool_]:
    """Marks the words that match a pattern of letters, in which `*` stands for any ending."""
    choices = "|".join(pattern.replace("*", ".*") for pattern in patterns)
    return np.asarray(pc.match_substring_regex(pa.array(lexicon, pa.large_string()), f"^(?:{choices})$"))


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
    narratives = pc.list_parent_indices(lists).to_numpy()
    spelt = {f"vehicle_{word}": f"vehicle_{digit}" for word, digit in _NUMBERS.items()}
    names = [spelt.get(name, name) for name in coded.dictionary.to_pylist()]
    lexicon, merged = np.unique(np.array([*names, OWN_VEHICLE, OTHER_VEHICLE], object), return_inverse=True)
    words = merged[coded.indices.to_numpy()]
    sentences = np.cumsum((lexicon == _FULL_STOP)[words]) + narratives
    is_word = np.array([len(name) > 1 for name in lexicon])[words]
    return lexicon.tolist(), words[is_word], sentences[is_word], narratives[is_word]


def _near(sentences: Positions, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The words within `MASK_REACH` of a marked one, in its sentence."""
    near, centres = np.zeros(len(marked), bool), np.flatnonzero(marked)
    for step in range(-MASK_REACH, MASK_REACH + 1):
        others = np.clip(centres + step, 0, len(marked) - 1)
        near[others[sentences[others] == sentences[centres]]] = True
    return near


def _vehicle_words(lexicon: list[str], numbers: pa.ChunkedArray) -> Positions:
    words = pc.replace_substring_regex(
        numbers.cast(pa.string()), "^0*(.*)", r"vehicle_\1", max_replacements=1
    )
    return np.asarray(pc.index_in(words, pa.array(lexicon)).fill_null(-1), np.int64)
