"""The bootstrap of AUROC and AUPRC by patient, against a scikit-learn loop that is given the same resamples."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from programs.arrays import on_one_core
from wardlight.evaluation.bootstrap import draws, resampled_areas
from wardlight.evaluation.splits import codes

RESAMPLES, ROWS_PER_PATIENT, EVENT_RATE, SEED = 1000, 27, 0.01, 0


def predictions(rows):
    random = np.random.default_rng(SEED)
    label = random.random(rows) < EVENT_RATE
    return label, random.normal(size=rows) + 1.5 * label, random.integers(rows // ROWS_PER_PATIENT, size=rows)


@on_one_core(predictions)
def ours(label, score, patients):
    return resampled_areas(label, score, patients, RESAMPLES, SEED)


@on_one_core(predictions)
def theirs(label, score, patients):
    owner, areas = codes(patients), []
    for batch in draws(owner.max() + 1, RESAMPLES, SEED):
        for times in batch.T:
            rows = np.repeat(np.arange(owner.size), times[owner].astype(int))
            areas.append([area(label[rows], score[rows]) for area in (roc_auc_score, average_precision_score)])
    return np.transpose(areas)
