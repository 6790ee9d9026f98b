"""How many rows each model has to learn from."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from crashlake.clusters.cases import CLUSTER, OUTCOME, SPLIT
from crashlake.learning.arrow_tables import plain
from crashlake.learning.encoding import numbers
from crashlake.learning.shards import Shards
from crashlake.learning.splits import SPLITS, TRAIN, VALIDATION
from crashlake.learning.weights import WEIGHT


@dataclass(frozen=True)
class Census:
    """Rows, and their weight, by cluster, split and outcome."""

    counts: pd.DataFrame

    @classmethod
    def take(cls, cases: Shards, by: list[str]) -> "Census":
        keys = [*by, SPLIT, OUTCOME]

        def count(table: pa.Table) -> pa.Table:
            weighted = table.select([*keys, WEIGHT]).filter(numbers(table[WEIGHT]) > 0)
            return plain(weighted.group_by(keys).aggregate([(WEIGHT, "count"), (WEIGHT, "sum")]))

        counts = cases.collect(count).to_pandas()
        return cls(counts.rename(columns={f"{WEIGHT}_count": "rows", f"{WEIGHT}_sum": "weight"}))

    def sizes(self) -> pd.DataFrame:
        """The `rows` and `weight` of each cluster, with or without an outcome."""
        return self.counts.groupby(CLUSTER)[["rows", "weight"]].sum()

    def rows(self, *splits: str, cluster: int | None = None, outcome: bool | None = None) -> int:
        """The rows that have an outcome."""
        return int(self._of(splits, cluster, outcome)["rows"].sum())

    def weight(self, *splits: str, cluster: int | None = None, outcome: bool | None = None) -> float:
        return float(self._of(splits, cluster, outcome)["weight"].sum())

    def obstacle(self, cluster: int | None, least_rows: int) -> str | None:
        """Why no model can be trained on these rows, if none can."""
        if (rows := self.rows(TRAIN, cluster=cluster)) < least_rows:
            return f"only {rows} training rows"
        # A cluster's model needs no test rows, but the study as a whole does.
        for split in SPLITS if cluster is None else (TRAIN, VALIDATION):
            if not all(self.rows(split, cluster=cluster, outcome=outcome) for outcome in (True, False)):
                return f"only one class in the {split} split"
        return None

    def _of(self, splits: tuple[str, ...], cluster: int | None, outcome: bool | None) -> pd.DataFrame:
        outcomes = [True, False] if outcome is None else [outcome]
        counts = self.counts[self.counts[SPLIT].isin(splits) & self.counts[OUTCOME].isin(outcomes)]
        return counts if cluster is None else counts[counts[CLUSTER] == cluster]
