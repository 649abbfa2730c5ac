"""`wardlight train`: fit one study and write its run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wardlight.errors import CannotTrainError, InputError
from wardlight.outputs import given_path, new_folder
from wardlight.parallel import on_cluster
from wardlight.progress import step
from wardlight.record import Record, open_record
from wardlight.report.render import write_report
from wardlight.sources.labels import Labels, with_labels
from wardlight.studies import find_study
from wardlight.studies.cohort_rule import naming_cohort, refuse_missing_unit
from wardlight.studies.risk.supplied import of_labelled_admissions
from wardlight.studies.runs import Description, Run, library_versions, open_run, save_run
from wardlight.studies.training_data import TrainingData


def train(
    study: str,
    record: Record | Path | str,
    to: Path | str,
    *,
    labels: Labels | None = None,
    protocol: str = "prospective",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    cluster: str | None = None,
) -> Run:
    """Train `study` on `record`, and write the model, its metrics and its report to the new folder `to`.

    The study "custom" learns your own `labels`: a frame or file of admission_id, time and label, or MEDS labels.
    """
    definition = find_study(study)
    if protocol not in definition.protocols:
        raise InputError(f"{study} has no {protocol!r} protocol. Choose one of: {', '.join(definition.protocols)}.")
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed {seed} is out of range. Choose one from 0 to {2**31 - 1}.")
    method = definition.protocols[protocol]
    resolved = definition.settings(protocol, settings or {})
    opened = with_labels(open_record(record), labels, resolved.supplied_label)
    with on_cluster(cluster), new_folder(given_path(to)) as draft, step(f"Training {study}"):
        if obstacle := definition.obstacle(opened):
            raise CannotTrainError(study, obstacle)
        refuse_missing_unit(opened, resolved)
        resolved = resolved.completed(opened)
        model, findings = method.train(opened, resolved, seed)
        findings = naming_cohort(findings, resolved)
        description = Description(
            study=definition.name,
            protocol=protocol,
            seed=seed,
            settings=resolved.model_dump(mode="json"),
            versions=library_versions(),
            fingerprint=opened.manifest.fingerprint,
            simulated=opened.manifest.simulated,
            headline=findings.headline,
        )
        seen = of_labelled_admissions(opened, model.rows(opened), resolved.supplied_label)
        save_run(draft, description, model, findings, TrainingData.of(opened, seen, getattr(resolved, "features", ())))
        about = description.model_dump() | {"question": definition.question, "manifest": opened.manifest}
        write_report(draft / "report.html", findings, about)
    return open_run(to)
