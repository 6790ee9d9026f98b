import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from crashlake.injury.narratives import MASK_REACH, OUTCOME_WORDS, Reader
from crashlake.injury.terms import Vocabulary, WordVectors, telling_words
from tests.injury import planted

MASKED = Reader("narrative", "vehicle_number", OUTCOME_WORDS)
UNMASKED = Reader("narrative", "vehicle_number", [])


def read(texts, reader=MASKED, vehicles=None):
    table = pa.table(
        {"narrative": pa.array(texts, pa.string()), "vehicle_number": vehicles or [1] * len(texts)}
    )
    corpus = reader.read(table)
    passages, document_of_row = corpus.passages(as_occupant=vehicles is not None)
    documents = [
        " ".join(corpus.lexicon[word] for word in passage.words[passage.documents == document])
        for passage in passages
        for document in range(len(passage.narrative_of_document))
    ]
    return [documents[document] for document in document_of_row]


def fit(table, reader=MASKED, max_terms=300, as_occupant=False):
    corpus = reader.read(table)
    return Vocabulary.fit(corpus, reader, max_terms, as_occupant), corpus


@pytest.fixture(scope="module")
def people():
    return pa.Table.from_pandas(planted.records(planted.draw(1500, 0), with_narratives=True))


@pytest.mark.parametrize(
    "statement",
    [
        "The driver was PRONOUNCED DEAD at the scene",
        "The county coroner arrived",
        "She was air-lifted to the university",
        "He was taken by Air\r\nEvac",
        "No injuries were reported",
        "It appeared life-threatening",
        "Driver was taken to UK by PHI",
        "He was D.O.A. on arrival",
        "Pronounced by Dr. Smith at St. Joseph at 3 p.m. and released",
    ],
)
def test_a_statement_of_the_outcome_goes_with_its_sentence(statement):
    assert read([f"Car hit tree. {statement}. Road was wet"]) == ["car hit tree road was wet"]


def test_lookalikes_are_not_masked():
    assert read(["At the dead end, with expired tags", "Fresh paint in transport"]) == [
        "at the deadend with expiredtags",
        "fresh paint in transport",
    ]


def test_an_unpunctuated_narrative_loses_only_the_words_nearby():
    (kept,) = read(["before " * 20 + "died " + "after " * 20])
    assert kept.split() == ["before"] * (20 - MASK_REACH) + ["after"] * (20 - MASK_REACH)


def test_the_studys_words_are_text_and_not_patterns():
    reader = Reader("narrative", None, ["(signal) nine", "stat*", "[", "Décédé"])
    assert read(["Signal nine called. Statcare came. Signal ten. Il est décédé"], reader) == ["signal ten"]


def test_radio_codes_can_be_masked():
    reader = Reader("narrative", None, ["signal 9", "10-46"])
    assert read(["Signal 9 called. It was a 10-46 here. Ran the signal at 10"], reader) == [
        "ran the signal at"
    ]


def test_a_masked_phrase_may_hold_a_lone_letter():
    reader = Reader("narrative", None, ["x-ray*", "rushed to a clinic"])
    assert read(["It rained. She was X-rayed. He was rushed to a clinic. Ray left."], reader) == [
        "it rained ray left"
    ]


def test_a_phrase_does_not_match_across_narratives():
    assert read(["Room to pass in an emergency", "Room was tight"]) == [
        "room to pass in an emergency",
        "room was tight",
    ]


def test_names_stay_out_of_the_vocabulary():
    assert read(["Tpr. Doe and Officer Roe saw it"]) == ["tpr and officer saw it"]
    table = pa.table({"narrative": ["Jane Doe drove V1"] * 6, "vehicle_number": range(6)})
    assert fit(table, as_occupant=True)[0].terms == []


def test_every_spelling_of_a_vehicle_is_own_or_other():
    text = "V1 hit Unit #2. Vehicle two's door hit veh. 1 at 3.5 mph on I-65"
    assert read([text, text], vehicles=[1, 2]) == [
        "vehicle_own hit vehicle_other vehicle_other door hit vehicle_own at mph on",
        "vehicle_other hit vehicle_own vehicle_own door hit vehicle_other at mph on",
    ]


def test_absent_narratives_are_empty():
    assert read([None, "", "12 ...", "word"], vehicles=[1, None, 2, 1]) == ["", "", "", "word"]
    assert read([None]) == [""]


def test_tfidf_follows_the_published_formula(people):
    vocabulary, corpus = fit(people, UNMASKED)
    texts = read(people["narrative"].to_pylist(), UNMASKED)
    counter = CountVectorizer(vocabulary=vocabulary.terms, analyzer=str.split)
    documents = counter.transform(
        list(dict(zip(people["narrative"].to_pylist(), texts, strict=True)).values())
    )
    idf = np.log(documents.shape[0] / (1 + documents.getnnz(axis=0))) + 1
    expected = normalize(counter.transform(texts).toarray() * idf)
    assert len(vocabulary.terms) == 300
    np.testing.assert_allclose(vocabulary.transform(corpus).toarray(), expected, atol=1e-6)


def test_a_sentence_belongs_to_the_first_vehicle_that_it_names():
    texts = [f"V1 crushed V2. V2 stopped. {'pad' * n}" for n in range(1, 6)]
    table = pa.table({"narrative": texts * 2, "vehicle_number": [1] * 5 + [2] * 5})
    vocabulary, corpus = fit(table, as_occupant=True)
    first, *_, second = (set(np.array(vocabulary.terms)[row.indices]) for row in vocabulary.transform(corpus))
    assert {"own:crushed", "vehicle_own crushed"} <= first - second
    assert {"own:stopped", "crushed vehicle_own"} <= second - first
    assert "vehicle_other vehicle_other" not in vocabulary.terms


def test_a_narrative_is_the_mean_of_its_word_vectors(people):
    vocabulary, corpus = fit(people)
    vectors = WordVectors.fit(corpus, vocabulary, seed=0)
    table = pa.table({"narrative": ["struck struck rear unheardof", None], "vehicle_number": [1, 1]})
    of = dict(zip(vectors.vocabulary.terms, vectors.vectors, strict=True))
    expected = [(2 * of["struck"] + of["rear"]) / 3, np.zeros(100)]
    np.testing.assert_allclose(vectors.transform(MASKED.read(table)).toarray(), expected, atol=1e-6)


def test_telling_words_name_causes_and_not_outcomes(people):
    is_hurt = np.asarray(people["severity"]) != "O"

    def top(reader):
        vocabulary, corpus = fit(people, reader, 1000)
        words = telling_words(corpus, vocabulary, is_hurt)
        return set(words.nlargest(25, "z_score")["word"])

    assert {"complained", "pain"} <= top(UNMASKED)
    assert not top(MASKED) & {"complained", "pain", "refused", "cuts", "neck"}
    assert {"crushed", "apart"} <= top(MASKED)


@pytest.mark.parametrize("in_case", [str, str.upper, str.lower])
def test_a_name_is_not_shown_however_common_it_is(in_case):
    texts = [f"Kowalski and Mary Baker saw the truck overturn, {n}. Entered by jsmith" for n in range(40)]
    table = pa.table({"narrative": list(map(in_case, texts)), "vehicle_number": [1] * 40})
    vocabulary, corpus = fit(table)

    def shown(*more):
        return set(telling_words(corpus, vocabulary, np.arange(40) < 10, more)["word"])

    assert shown() == {"truck", "overturn", "entered"}
    assert shown("Saw", "b*") - shown() == {"saw", "baker", "by"}


def test_terms_do_not_depend_on_where_passages_are_cut(people, monkeypatch):
    whole, corpus = fit(people, as_occupant=True)
    expected = whole.transform(corpus)
    monkeypatch.setattr("crashlake.injury.corpus.PASSAGE_WORDS", 5000)
    cut, _ = fit(people, as_occupant=True)
    assert len(list(corpus.passages()[0])) > 5
    assert cut.terms == whole.terms and (cut.transform(corpus) != expected).nnz == 0
    alone = cut.transform(MASKED.read(people.slice(7, 1)))
    np.testing.assert_array_equal(alone.toarray(), expected[7].toarray())


def test_long_narratives_take_no_more_memory_than_as_much_text_in_short_ones(people):
    text = " ".join(people["narrative"].to_pylist())[:400_000]

    def peak_bytes(length, *more):
        texts = [*(text[at : at + length] for at in range(0, len(text), length)), *more]
        table = pa.table({"narrative": texts, "vehicle_number": [1] * len(texts)})
        tracemalloc.start()
        vocabulary, corpus = fit(table, as_occupant=True)
        vocabulary.transform(corpus)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(20_000, "x" * 20_000) < 1.2 * peak_bytes(400)
