"""Narratives as numbers: sparse TF-IDF, and mean Word2Vec vectors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_matrix, diags

from crashlake.injury.narratives import OTHER_VEHICLE, OWN_VEHICLE, Corpus, Positions, Reader
from crashlake.injury.storage import Array
from crashlake.injury.training import Labels

MIN_DOCUMENTS = 5
VECTOR_SIZE = 100
# A word that is shown to readers must be too common to point at anyone.
MIN_DOCUMENTS_SHOWN = 20


@dataclass(frozen=True)
class Vocabulary:
    """The terms of the training narratives, and their inverse document frequencies."""

    reader: Reader
    as_occupant: bool
    """Whether the terms also include word pairs, and the words said about the person's own vehicle."""
    terms: list[str]
    idf: Array

    @classmethod
    def fit(cls, table: pa.Table, reader: Reader, max_terms: int, as_occupant: bool = False) -> "Vocabulary":
        corpus = reader.read(table, as_occupant=as_occupant)
        names, counts = _count(corpus, as_occupant)
        # A narrative counts once, however many vehicles' occupants read it.
        readings = csr_matrix((np.ones(corpus.size, np.float32), (corpus.sources, np.arange(corpus.size))))
        documents = (readings @ counts).getnnz(axis=0)
        ranked = pd.DataFrame({"term": names, "documents": documents}).query(f"documents >= {MIN_DOCUMENTS}")
        ranked = ranked.sort_values(["documents", "term"], ascending=[False, True]).head(max_terms)
        idf = np.log(readings.shape[0] / (1 + ranked["documents"].to_numpy())) + 1
        return cls(reader, as_occupant, ranked["term"].tolist(), idf.astype(np.float32))

    def counts(self, table: pa.Table) -> tuple[csr_matrix, Positions]:
        """How often each distinct narrative has each term, and which narrative each row has."""
        corpus = self.reader.read(table, as_occupant=self.as_occupant)
        names, counts = _count(corpus, self.as_occupant)
        known = pd.Index(self.terms).get_indexer(pd.Index(names))
        found = np.flatnonzero(known >= 0)
        choose = csr_matrix(
            (np.ones(len(found), np.float32), (found, known[found])), (len(names), len(self.terms))
        )
        return (counts @ choose).sorted_indices(), corpus.document_of_row

    def transform(self, table: pa.Table) -> csr_matrix:
        """TF-IDF rows of unit length."""
        counts, rows = self.counts(table)
        if self.as_occupant:  # "vehicle_own" comes a dozen times in one narrative
            counts.data = 1 + np.log(counts.data)
        counts.data *= self.idf[counts.indices]
        return _divide_rows(counts, np.sqrt(counts.power(2).sum(axis=1)))[rows]


@dataclass(frozen=True)
class WordVectors:
    """Word2Vec, trained on the training narratives. A narrative is the mean of its words."""

    vocabulary: Vocabulary
    vectors: Array

    @classmethod
    def fit(cls, table: pa.Table, vocabulary: Vocabulary, seed: int) -> "WordVectors":
        from gensim.models import Word2Vec

        corpus = vocabulary.reader.read(table)
        words = np.array(corpus.lexicon, object)[corpus.words]
        texts = [text.tolist() for text in np.split(words, np.flatnonzero(np.diff(corpus.documents)) + 1)]
        # More than one worker would make the vectors differ from run to run.
        model = Word2Vec(texts, vector_size=VECTOR_SIZE, min_count=MIN_DOCUMENTS, workers=1, seed=seed)
        return cls(vocabulary, model.wv[vocabulary.terms])

    def transform(self, table: pa.Table) -> csr_matrix:
        counts, rows = self.vocabulary.counts(table)
        return csr_matrix((_divide_rows(counts, counts.sum(axis=1)) @ self.vectors)[rows])


def telling_words(table: pa.Table, vocabulary: Vocabulary, is_severe: Labels) -> pd.DataFrame:
    """For each common word, the log odds ratio of severe injury where the narrative has it, and its z."""
    counts, rows = vocabulary.counts(table)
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
    return words[words["narratives"] >= MIN_DOCUMENTS_SHOWN]


def _count(corpus: Corpus, as_occupant: bool) -> tuple[list[str], csr_matrix]:
    """The terms that occur, and their counts in each document."""
    lexicon, words, documents = corpus.lexicon, corpus.words, corpus.documents
    # A term is a pair (prefix, word). Prefix 0 is none, 1 is "own:", and the rest are the word before.
    prefixes = ["", "own:", *(f"{word} " for word in lexicon)]
    codes = words
    if as_occupant:
        follows = np.flatnonzero(np.diff(corpus.sentences) == 0) + 1
        own = _about_own_vehicle(corpus)
        codes = np.r_[
            words, len(lexicon) + words[own], (2 + words[follows - 1]) * len(lexicon) + words[follows]
        ]
        documents = np.r_[documents, documents[own], documents[follows]]
    columns, terms = pd.factorize(codes)
    names = [prefixes[term // len(lexicon)] + lexicon[term % len(lexicon)] for term in terms.tolist()]
    ones = np.ones(len(codes), np.float32)
    return names, csr_matrix((ones, (documents, columns)), (corpus.size, len(names)))


def _about_own_vehicle(corpus: Corpus) -> Labels:
    """Marks the words of sentences in which the first vehicle named is the person's own."""
    own, other = corpus.lexicon.index(OWN_VEHICLE), corpus.lexicon.index(OTHER_VEHICLE)
    mentions = np.flatnonzero((corpus.words == own) | (corpus.words == other))
    firsts = mentions[np.diff(corpus.sentences[mentions], prepend=-1) != 0]
    return np.isin(corpus.sentences, corpus.sentences[firsts[corpus.words[firsts] == own]])


def _divide_rows(matrix: csr_matrix, by: np.ndarray) -> csr_matrix:
    by = np.asarray(by).ravel()
    return csr_matrix(diags(1 / np.where(by > 0, by, 1)) @ matrix).sorted_indices()
