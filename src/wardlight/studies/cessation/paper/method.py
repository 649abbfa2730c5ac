"""The paper's method from end to end."""

from wardlight.features.sequences import Scaling
from wardlight.progress import step
from wardlight.record import Record
from wardlight.studies.cessation.paper.analyses import run_analyses
from wardlight.studies.cessation.paper.cohort import build_cohort
from wardlight.studies.cessation.paper.findings import describe
from wardlight.studies.cessation.paper.model import PaperModel
from wardlight.studies.cessation.paper.networks import fit_outcomes
from wardlight.studies.cessation.paper.settings import PaperSettings
from wardlight.studies.cessation.paper.synthetic import Pool
from wardlight.studies.study import Findings


def train(record: Record, settings: PaperSettings, seed: int) -> tuple[PaperModel, Findings]:
    with step("Building the cohort and its daily features"):
        cohort = build_cohort(record, seed)
    scaling = Scaling.min_max(cohort.history.latest.filter(cohort.days["part"] == "train"))
    sequences = cohort.history.sequences(scaling)
    fits = fit_outcomes(cohort.days, sequences, settings, seed)
    networks = {outcome: fit.trained.network for outcome, fit in fits.items()}
    with step("Embedding every antibiotic day"):
        pool = Pool(cohort.days, {outcome: network.embed(sequences) for outcome, network in networks.items()}, settings)
    return PaperModel(scaling, networks, pool), describe(cohort, fits, pool, run_analyses(pool, seed), seed)
