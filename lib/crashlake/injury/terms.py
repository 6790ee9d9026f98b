"""Narratives as numbers: sparse TF-IDF, and mean Word2Vec vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, diags, hstack, vstack

from crashlake.injury.corpus import OTHER_VEHICLE, OWN_VEHICLE, Corpus, Passage, Positions
from crashlake.injury.narratives import Reader
from crashlake.injury.plain_words import PLAIN_WORDS
from crashlake.injury.storage import Array

MIN_NARRATIVES = 5
VECTOR_SIZE = 100
# A word that is shown to readers must be too common to point at anyone.
MIN_NARRATIVES_SHOWN = 20


@dataclass(frozen=True)
class Vocabulary:
    """The terms of the training narratives, and their inverse document frequencies."""

    reader: Reader
    as_occupant: bool
    """Whether the terms also include word pairs, and the words said about the person's own vehicle."""
    terms: list[str]
    idf: Array

    @classmethod
    def fit(cls, corpus: Corpus, reader: Reader, max_terms: int, as_occupant: bool = False) -> "Vocabulary":
        """`corpus` is what `reader` makes of the training rows."""
        codes = _TermCodes(corpus.lexicon, as_occupant)
        by_passage = map(codes.narratives_with, corpus.passages(as_occupant)[0])
        found = pd.concat(by_passage).groupby(level=0).sum().loc[lambda count: count >= MIN_NARRATIVES]
        ranked = found.rename(codes.term).sort_index().sort_values(ascending=False, kind="stable")[:max_terms]
        idf = np.log((len(corpus.starts) - 1) / (1 + ranked.to_numpy())) + 1
        return cls(reader, as_occupant, ranked.index.tolist(), idf.astype(np.float32))

    def counts(self, corpus: Corpus) -> tuple[csr_matrix, Positions]:
        """How often each document has each term, and which document each row has."""
        codes = _TermCodes(corpus.lexicon, self.as_occupant)
        known = codes.index(self.terms)
        passages, document_of_row = corpus.passages(self.as_occupant)
        return vstack([codes.counts(passage, known) for passage in passages], "csr"), document_of_row

    def transform(self, corpus: Corpus) -> csr_matrix:
        """TF-IDF rows of unit length."""
        counts, rows = self.counts(corpus)
        if self.as_occupant:  # "vehicle_own" comes a dozen times in one narrative
            counts.data = 1 + np.log(counts.data)
        counts.data *= self.idf[counts.indices]
        return _divide_rows(counts, np.sqrt(counts.power(2).sum(axis=1)))[rows]


@dataclass(frozen=True)
class WordVectors:
    """Word2Vec, trained on the training narratives. A narrative is the mean of its words."""

    vocabulary: Vocabulary
    vectors: Array

    @property
    def reader(self) -> Reader:
        return self.vocabulary.reader

    @classmethod
    def fit(cls, corpus: Corpus, vocabulary: Vocabulary, seed: int) -> "WordVectors":
        from gensim.models import Word2Vec

        words = np.array(corpus.lexicon, object)[corpus.words]
        texts = [text.tolist() for text in np.split(words, corpus.starts[1:-1]) if len(text)]
        # More than one worker would make the vectors differ from run to run.
        model = Word2Vec(texts, vector_size=VECTOR_SIZE, min_count=MIN_NARRATIVES, workers=1, seed=seed)
        return cls(vocabulary, model.wv[vocabulary.terms])

    def transform(self, corpus: Corpus) -> csr_matrix:
        counts, rows = self.vocabulary.counts(corpus)
        return csr_matrix((_divide_rows(counts, counts.sum(axis=1)) @ self.vectors)[rows])


def with_text(
    structured: csr_matrix, text: Vocabulary | WordVectors | None, table: pa.Table, corpus: Corpus | None
) -> csr_matrix:
    """Append the table's text columns. `corpus` is its narratives, if they have been read already."""
    return (
        hstack([structured, text.transform(corpus or text.reader.read(table))], "csr") if text else structured
    )


def telling_words(
    corpus: Corpus, vocabulary: Vocabulary, is_severe: NDArray[np.bool_], also_shown: Sequence[str] = ()
) -> pd.DataFrame:
    """For each common word, the log odds ratio of severe injury where the narrative has it, and its z.

    Any word may be someone's name, so only `PLAIN_WORDS` and those `also_shown` are given.
    """
    counts, rows = vocabulary.counts(corpus)
    has_word = (counts > 0).astype(float)
    people = np.array(
        [np.bincount(rows[group], minlength=counts.shape[0]) for group in (is_severe, ~is_severe)]
    )
    with_word = people @ has_word
    cells = np.stack([with_word, people.sum(axis=1, keepdims=True) - with_word]) + 0.5
    log_ratio = np.log(cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]))
    words = pd.DataFrame(
        {
            "word": vocabulary.terms,
            "narratives": has_word.getnnz(axis=0),
            "log_odds_ratio": log_ratio,
            "z_score": log_ratio / np.sqrt((1 / cells).sum(axis=(0, 1))),
        }
    )
    is_shown = [
        word in PLAIN_WORDS or any(fnmatchcase(word, pattern.lower()) for pattern in also_shown)
        for word in vocabulary.terms
    ]
    return words[(words["narratives"] >= MIN_NARRATIVES_SHOWN) & np.array(is_shown)]


class _TermCodes:
    """Numbers every possible term, so that the countless rare ones need never be spelt out.

    A term is a prefix and a word. The prefix is nothing, "own:", or the word before.
    """

    def __init__(self, lexicon: list[str], as_occupant: bool) -> None:
        self.lexicon, self.as_occupant = lexicon, as_occupant
        self.prefixes = ["", "own:", *(f"{word} " for word in lexicon)]
        self.own, self.other = lexicon.index(OWN_VEHICLE), lexicon.index(OTHER_VEHICLE)

    def term(self, code: int) -> str:
        prefix, word = divmod(code, len(self.lexicon))
        return self.prefixes[prefix] + self.lexicon[word]

    def index(self, terms: list[str]) -> pd.Index:
        """The terms' codes. Those with a word that the lexicon lacks get negative ones."""
        parts = pd.Series(terms, dtype=object).str.extract(r"(.*[ :]|)(.*)")
        prefix = pd.Index(self.prefixes).get_indexer(pd.Index(parts[0]))
        word = pd.Index(self.lexicon).get_indexer(pd.Index(parts[1]))
        is_possible = (prefix >= 0) & (word >= 0)
        return pd.Index(np.where(is_possible, prefix * len(self.lexicon) + word, -1 - np.arange(len(terms))))

    def counts(self, passage: Passage, known: pd.Index) -> csr_matrix:
        """How often each document has each of the `known` codes."""
        codes, documents = self._occurrences(passage)
        columns = known.get_indexer(pd.Index(codes))
        places = documents[columns >= 0], columns[columns >= 0]
        shape = len(passage.narrative_of_document), len(known)
        return csr_matrix((np.ones(len(places[0]), np.float32), places), shape)

    def narratives_with(self, passage: Passage) -> pd.Series:
        """By code. A narrative counts once, however many vehicles' occupants read it."""
        codes, documents = self._occurrences(passage)
        found = pd.DataFrame({"code": codes, "narrative": passage.narrative_of_document[documents]})
        return found.drop_duplicates()["code"].value_counts(sort=False)

    def _occurrences(self, passage: Passage) -> tuple[Positions, Positions]:
        """The code of each term in the passage, and its document."""
        words, documents, size = passage.words, passage.documents, len(self.lexicon)
        if not self.as_occupant:
            return words, documents
        follows, own = np.flatnonzero(np.diff(passage.sentences) == 0) + 1, self._about_own_vehicle(passage)
        codes = np.r_[words, size + words[own], (2 + words[follows - 1]) * size + words[follows]]
        return codes, np.r_[documents, documents[own], documents[follows]]

    def _about_own_vehicle(self, passage: Passage) -> NDArray[np.bool_]:
        """Marks the words of sentences in which the first vehicle named is the person's own."""
        words, sentences = passage.words, passage.sentences
        mentions = np.flatnonzero((words == self.own) | (words == self.other))
        firsts = mentions[np.diff(sentences[mentions], prepend=-1) != 0]
        return np.isin(sentences, sentences[firsts[words[firsts] == self.own]])


def _divide_rows(matrix: csr_matrix, by: np.ndarray) -> csr_matrix:
    by = np.asarray(by).ravel()
    return csr_matrix(diags(1 / np.where(by > 0, by, 1)) @ matrix).sorted_indices()
