from ewmodels.runtime.frames import materialize


def test_rows_held_on_a_cluster_have_no_plan_behind_them_yet_outlive_their_blocks(spark, monkeypatch):
    monkeypatch.setattr(spark.sparkContext, "master", "spark://cluster.example.edu:7077")
    others = set(spark.sparkContext._jsc.getPersistentRDDs())
    rows = spark.range(3)
    for _ in range(3):
        rows = materialize(rows.union(rows).groupBy("id").count().drop("count"))
    assert rows._jdf.queryExecution().optimizedPlan().nodeName() == "LogicalRDD"

    held = [blocks for key, blocks in spark.sparkContext._jsc.getPersistentRDDs().items() if key not in others]
    for blocks in held:
        blocks.unpersist(True)
    assert held and sorted(row.id for row in rows.collect()) == [0, 1, 2]
