"""`init` chooses where SQL runs."""

from adfmig_ci.settings import Configuration
from tests.support.factories import WORKSPACE, factory, lookup, run
from tests.support.repos import write


def test_the_warehouse_is_chosen_unless_a_factory_has_a_running_cluster(tmp_path):
    def databricks(**cluster):
        return {"ls_dbx": {"type": "AzureDatabricks", "typeProperties": {"domain": WORKSPACE, **cluster}}}

    for name, service in (
        ("a", databricks(existingClusterId="0101-1")),
        ("b", databricks(newClusterVersion="18")),
    ):
        write(tmp_path, factory(lookup(), root=f"{name}/", linkedService=service, factory={"adf-dev": None}))
    assert "sql_warehouse_id, live_factory, and then" in run("init", tmp_path, form=None).out
    a, b = map(Configuration((tmp_path / "adfmig.yml").read_bytes(), {}).of, "ab")
    assert (a.compute, a.databricks_ls, b.compute, b.databricks_ls) == (
        "notebook",
        "ls_dbx",
        "warehouse",
        "adfmig_databricks",
    )
