from tests.grades.classes import LEVELS, pupils, save


def test_grades_and_the_audit_report_their_checks_and_keep_groups_out_of_the_history(location, lab, sandbox):
    table = pupils(40).assign(home=["Lighthouse", "Farm"] * 20)
    table["mark"] = table["mark"].replace("GDS", "EXS")
    save(lab, table)
    sandbox.faults.sigma = 4
    lab.set(samples={"reference_column": "mark", "audit_columns": ["home"]}, grades={"levels": LEVELS})
    run = location.launch("run_study")

    shown = {e.asset_key.path[0]: e.materialization.metadata for e in run.get_asset_materialization_events()}
    assert shown["grades"]["dagster/row_count"].value == len(lab.table("review"))
    counts = [row.data["samples"] for row in shown["grades"]["boundaries"].records]
    assert counts == lab.table("boundaries")["samples"].tolist()[::-1]
    assert shown["audit"]["dagster/row_count"].value == 3
    checks = {check.check_name: check for check in run.get_asset_check_evaluations()}
    assert checks["grades_agree"].asset_key.path == ["grades"]
    assert "No marker gave GDS" in checks["levels_marked"].description
    assert "Only a larger study" in shown["audit"]["skipped_checks"].value["fair_to_groups"]
    assert "Lighthouse" in set(lab.table("audit")["level"])
    assert "Lighthouse" not in repr(run.all_events)
