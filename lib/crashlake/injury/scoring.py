"""A fitted severity model, which scores Arrow tables and Spark frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, StringType, StructField, StructType

from crashlake.injury import storage
from crashlake.injury.evaluation import Evaluation
from crashlake.injury.published import PublishedModel
from crashlake.injury.training import LABEL
from crashlake.injury.tuned import TunedModel
from crashlake.lake.frames import require_columns
from crashlake.lake.table import quoted
from crashlake.learning.totals import chunks


@dataclass(frozen=True)
class SeverityModel:
    name: str
    classes: list[str]
    """Mildest first."""
    columns: list[str]
    """The columns that it reads."""
    fitted: TunedModel | PublishedModel

    @classmethod
    def from_bytes(cls, content: bytes) -> "SeverityModel":
        """Load what the `injury_severity` job stored."""
        return storage.load(cls, content)

    def to_bytes(self) -> bytes:
        return storage.dump(self)

    def evaluate(self, table: pa.Table) -> Evaluation:
        probabilities = self.fitted.probabilities(table)
        return Evaluation(
            self.classes, np.asarray(table[LABEL]), probabilities, self.fitted.decide(probabilities)
        )

    def transform(self, frame: DataFrame, keep: Iterable[str] | None = None) -> DataFrame:
        """The columns to `keep`, by default all, with `predicted_severity` and a `prob_` for each class."""
        require_columns(frame, self.columns, f"The model {self.name}")
        added = [StructField("predicted_severity", StringType())]
        added += [StructField(f"prob_{name.lower()}", DoubleType()) for name in self.classes]
        replaced = {field.name for field in added}
        kept = [name for name in (frame.columns if keep is None else keep) if name not in replaced]
        schema = StructType([frame.schema[name] for name in kept] + added)

        def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for rows in chunks(batches):
                probabilities = self.fitted.probabilities(rows)
                decided = pa.array(self.classes).take(self.fitted.decide(probabilities))
                columns = [*(rows[name] for name in kept), decided, *probabilities.T]
                yield from pa.table(columns, schema.names).to_batches()

        return frame.select(*map(quoted, dict.fromkeys(kept + self.columns))).mapInArrow(score, schema)
