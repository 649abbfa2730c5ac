"""`wardlight evaluate`: test a run on another hospital's record, or on a later one."""

from dataclasses import dataclass, replace
from pathlib import Path

from wardlight.errors import InputError
from wardlight.features.profile import drift, profile
from wardlight.outputs import given_path, new_folder
from wardlight.parallel import on_cluster
from wardlight.progress import step
from wardlight.record import Record, open_record
from wardlight.report.render import write_report
from wardlight.sources.labels import Labels, with_labels
from wardlight.studies.cohort_rule import naming_cohort, refuse_missing_unit
from wardlight.studies.risk.supplied import of_labelled_admissions
from wardlight.studies.runs import Output, Run, library_versions, open_run, save_findings, save_run


@dataclass(frozen=True, repr=False)
class Evaluation(Output):
    headline: str
    recalibrated: Run | None  # the same folder, as a run that scores with the new calibration

    def __repr__(self) -> str:
        return f"Evaluation({self.headline})"


def evaluate(
    run: Run | Path | str,
    record: Record | Path | str,
    to: Path | str,
    *,
    labels: Labels | None = None,
    recalibrate: bool = False,
    seed: int = 0,
    cluster: str | None = None,
) -> Evaluation:
    """Test `run` on the admissions of `record` that it was not trained on, and write a report to the new folder `to`.

    With `recalibrate`, `to` is also a run: the same model, with its risks and alert threshold fitted to this record.
    """
    run = open_run(run)
    study, trained_on = run.study, run.training_data
    opened = with_labels(open_record(record), labels, run.settings.supplied_label)
    judge = study.protocols["prospective"].evaluate
    assert judge
    with on_cluster(cluster), new_folder(given_path(to)) as draft, step(f"Evaluating {study.name}"):
        if obstacle := study.obstacle(opened):
            raise InputError(f"Cannot evaluate {study.name} on {record}: {obstacle}.")
        refuse_missing_unit(opened, run.settings)
        rows = run.model.rows(opened).sort("admission_id", "time")
        if rows.is_empty():
            among = f" where {rule}" if (rule := getattr(run.settings, "where", "")) else ""
            raise InputError(f"Cannot evaluate {study.name} on {record}: nobody there reaches a scoring time{among}.")
        if (labelled := of_labelled_admissions(opened, rows, run.settings.supplied_label)).height:
            rows = labelled
        seen = trained_on.has_seen(opened, rows)
        fresh = rows if seen.all() else rows.filter(~seen)
        findings, recalibrated = judge(run.model, opened, fresh, seed, recalibrate)
        changes = drift(trained_on.profile, profile(opened, fresh))
        transfer = {
            "trained_on_these": seen.all(),
            "trained_on_simulation": run.description.simulated,
            "admissions_left_out": rows["admission_id"].n_unique() - fresh["admission_id"].n_unique(),
            "missing_tables": trained_on.tables_missing_from(opened),
            "drifted_inputs": changes.drop_nulls("finding")["input"].to_list(),
        }
        caveat = " The model was trained on these admissions, so this flatters it." if seen.all() else ""
        findings = naming_cohort(findings, run.settings)
        findings = replace(
            findings,
            headline=findings.headline + caveat,
            metrics=findings.metrics | {"transfer": transfer},
            tables=findings.tables | {"drift": changes},
        )
        description = run.description.model_copy(
            update={"seed": seed, "versions": library_versions(), "headline": findings.headline}
        )
        if recalibrated:
            save_run(draft, description, recalibrated, findings, trained_on.including(opened, fresh))
        else:
            save_findings(draft, findings)
        about = description.model_dump() | {"question": study.question, "manifest": opened.manifest}
        write_report(draft / "report.html", findings, about)
    return Evaluation(given_path(to), findings.headline, open_run(to) if recalibrated else None)
