import pyarrow as pa

from crashlake.learning import totals


def test_chunks_of_long_text_are_bounded_by_bytes_and_lose_no_row(monkeypatch):
    monkeypatch.setattr(totals, "_CHUNK_BYTES", 10_000)
    batch = pa.RecordBatch.from_pydict({"narrative": [f"{row:>900}" for row in range(95)]})
    chunks = list(totals.chunks([batch.slice(0, 0), batch]))
    assert all(0 < chunk.nbytes <= 10_000 for chunk in chunks)
    assert pa.concat_tables(chunks).equals(pa.Table.from_batches([batch]))
