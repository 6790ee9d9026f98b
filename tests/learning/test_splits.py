from crashlake.learning.splits import with_earlier_split


def test_a_row_keeps_its_split_though_a_part_of_its_key_is_null(spark):
    key = "crash_id string, vehicle_number int"
    earlier = spark.createDataFrame([("a", None, "test"), ("a", 1, "train")], f"{key}, split string")
    rows = spark.createDataFrame([("a", None), ("a", 1), ("b", None)], key)
    found = with_earlier_split(rows, earlier, rows.columns).collect()
    assert set(map(tuple, found)) == {("a", None, "test"), ("a", 1, "train"), ("b", None, None)}
