"""`copy: notebook`, under which Spark reads and writes text, Avro and Delta itself."""

import bz2
import gzip

import pytest

from tests.simulator.build import reference
from tests.support.copies import (
    HOST,
    STAGING,
    TEXT,
    copy,
    delimited,
    export,
    export_text,
    load,
    load_text,
    mapped,
    parquet,
    with_lake,
)
from tests.support.factories import migrate

IN = f"abfss://raw@{HOST}/in"
QUERY = """SELECT Id, Region + '"\\, ' AS [A b], Day, CAST(Id - 1 AS BIT) AS Flag
FROM dbo.Orders ORDER BY Id DESC"""


@pytest.fixture
def direct(deploy):
    def direct(files, parameters=None):
        live = deploy(files, settings="copy: notebook\n")
        assert "copy-inexact" in str(live.row["notes"])
        run = live.run("Load", parameters)
        assert run["Copy"].type == "DatabricksNotebook"
        return run

    return direct


@pytest.mark.parametrize(
    ("codec", "unpack"), [("none", bytes), ("gzip", gzip.decompress), ("bzip2", bz2.decompress)]
)
def test_text_is_written_in_adfs_dialect_under_its_own_name(direct, lake, codec, unpack):
    dataset = delimited(options={"compressionCodec": codec}, fileName="stock levels.csv")
    run = direct(with_lake(export_text({"sqlReaderQuery": QUERY}), dataset={"ds_csv": dataset}))
    assert (run["Copy"].output["runOutput"]["rowsCopied"], lake.files()) == (
        2,
        [f"raw@{HOST}/in/stock levels.csv"],
    )
    assert unpack(lake.path(f"{IN}/stock levels.csv").read_bytes()).decode().split("\r\n") == [
        "Id,A b,Day,Flag",
        '2,"o\'hare\\"\\\\, ",,True',
        '1,"north\\"\\\\, ",2024-03-01 00:00:00.0000000,False',
        "",
    ]


def test_a_dialect_and_mappings_by_ordinal(direct, lake):
    options = {
        "columnDelimiter": "@dataset().sep",
        "rowDelimiter": "\n",
        "quoteChar": "",
        "nullValue": "NULL",
    }
    dataset = delimited(False, options) | {"parameters": {"sep": TEXT | {"defaultValue": "|"}}}
    translator = mapped(
        ("Day", {"ordinal": 2, "type": "String", "format": "dd.MM.yy"}), ("Region", {"ordinal": 1})
    )
    direct(with_lake(export_text(translator=translator), dataset={"ds_csv": dataset}))
    assert lake.path(f"{IN}/a.csv").read_bytes() == b"north|01.03.24\no'hare|NULL\n"


def test_no_rows_give_a_header_alone(direct, lake):
    run = direct(with_lake(export_text({"sqlReaderQuery": "SELECT Id FROM dbo.Orders WHERE 1 = 0"})))
    assert (run["Copy"].output["runOutput"]["rowsCopied"], lake.path(f"{IN}/a.csv").read_bytes()) == (
        0,
        b"Id\r\n",
    )


def test_each_text_file_is_read_by_its_own_header(direct, lake, copied):
    lake.write(f"{IN}/a.csv", gzip.compress('\ufeffId,Region\r\n3," a,\\"\nb"\r\n4,\r\n'.encode()))
    lake.write(f"{IN}/x/b.gz", gzip.compress(b"Region,Id\nc,5\n"))
    lake.write(f"{IN}/empty.csv", b"")
    run = direct(
        with_lake(
            load_text(), dataset={"ds_csv": delimited(options={"compressionCodec": "gzip"}, fileName=None)}
        )
    )
    assert (run.error, copied()[2:]) == (None, [(3, ' a,"\nb'), (4, None), (5, "c")])


def test_text_without_a_header_and_the_path_of_each_file(direct, lake, copied):
    lake.write(f"{IN}/d1/a.csv", "x;3")
    lake.write(f"{IN}/d2/_b", "x;4")
    step = load_text(
        {"additionalColumns": [{"name": "f", "value": "$$FILEPATH"}]},
        store={"wildcardFolderPath": "in/d*", "wildcardFileName": "*"},
        translator=mapped(({"ordinal": 2}, "Id"), ("f", "Region")),
    )
    direct(with_lake(step, dataset={"ds_csv": delimited(False, {"columnDelimiter": ";"})}))
    assert copied()[2:] == [(3, "d1/a.csv"), (4, "d2/_b")]


def test_a_row_with_too_many_fields_loads_nothing(direct, lake, copied):
    lake.write(f"{IN}/a.csv", "Id,x\n3,a\n4,b,c\n")
    assert direct(with_lake(load_text(translator=mapped(("Id", "Id"))))).status == "Failed"
    assert len(copied()) == 2


def test_avro_goes_out_compressed_and_comes_back(direct, lake, copied):
    location = parquet(fileName="orders.bin")["typeProperties"]["location"]
    avro = parquet() | {
        "type": "Avro",
        "typeProperties": {"location": location, "avroCompressionCodec": "deflate"},
    }
    steps = export(sink={"type": "AvroSink"}), load({"type": "AvroSource"}, name="Back", after="Copy")
    assert direct(with_lake(*steps, dataset={"ds_file": avro})).error is None
    assert lake.files() == [f"raw@{HOST}/in/orders.bin"]
    raw = lake.path(f"{IN}/orders.bin").read_bytes()
    assert (raw[:4], b"deflate" in raw) == (b"Obj\x01", True)
    assert copied() == [(1, "north")] * 2 + [(2, "o'hare")] * 2


def test_a_delta_table_is_appended_to_after_its_script_and_read(direct, clean_spark, copied):
    clean_spark.sql("CREATE TABLE default.mart AS SELECT 8 AS Id UNION ALL SELECT 9")
    delta = {
        "type": "AzureDatabricksDeltaLakeDataset",
        "linkedServiceName": reference("LinkedService", "ls_lake"),
        "typeProperties": {"table": "mart"},
    }
    sink = {"type": "AzureDatabricksDeltaLakeSink", "preCopyScript": "DELETE FROM mart WHERE Id = 8"}
    out = copy("ds_dw", "ds_delta", {"type": "SqlDWSource"}, sink, translator=mapped(("Id", "Id")))
    back = copy(
        "ds_delta", "ds_dw", {"type": "AzureDatabricksDeltaLakeSource"}, {"type": "SqlDWSink"}, "Back", "Copy"
    )
    assert direct(with_lake(out, back, dataset={"ds_delta": delta})).error is None
    assert [row[0] for row in copied()] == [1, 1, 2, 2, 9]


@pytest.mark.parametrize(
    ("names", "table"),
    [({"table": "a].[b"}, "[default].[a]].[b]"), ({"database": "", "table": "a"}, "[default].[a]")],
)
def test_a_delta_tables_names_stay_names(tmp_path, names, table):
    delta = {
        "type": "AzureDatabricksDeltaLakeDataset",
        "linkedServiceName": reference("LinkedService", "ls_lake"),
        "typeProperties": names,
    }
    step = copy("ds_delta", "ds_dw", {"type": "AzureDatabricksDeltaLakeSource"}, {"type": "SqlDWSink"})
    migrated = migrate(tmp_path, with_lake(step, dataset={"ds_delta": delta}), "--copy", "notebook")
    assert migrated.activity("Copy")["typeProperties"]["baseParameters"]["sourceDeltaTable"] == table


def test_what_the_notebook_cannot_do_is_staged_and_says_so(tmp_path):
    step = load_text({"formatSettings": {"type": "DelimitedTextReadSettings", "skipLineCount": 2}})
    migrated = migrate(tmp_path, with_lake(step), "--copy", "notebook", settings=STAGING)
    assert "skipLineCount" in str(migrated.result.rows["Copy"]["notes"])
    assert migrated.activity("Copy")["type"] == "ExecutePipeline"
