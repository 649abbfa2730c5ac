"""How far estimated effects may lie from the true ones: the part of an interval that sampling error leaves out.

Learners shrink and smooth, so their effects are biased, and most where the data is thinnest. What they missed is still
in the held-out residuals. Its mean square is bounded here as by Robins and van der Vaart (Ann Stat 2006;34:229). An
interval widened by that bound covers on average over rows, and not for each kind of row.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import norm

from wardlight.models.causal.trial import Inputs, Values

_Z_UPPER = float(norm.ppf(0.95))


def misfit_bounds(x: Inputs, shift: Values, residuals: Values, cluster: NDArray[np.intp]) -> list[float]:
    """For each outcome, an upper 95% bound on the root mean square of the missed effect, as far as it is linear in `x`.

    `shift` is arm minus propensity, and `residuals` are the outcomes less their forecast and the estimated effect.
    """
    basis = np.column_stack([shift, x * shift[:, None]])
    weight = shift @ shift
    sizes, directions = np.linalg.eigh(basis.T @ basis / weight)
    distinct = sizes > 1e-6 * sizes.max()
    whitening, bounds = directions[:, distinct] / np.sqrt(sizes[distinct]), []
    for residual in residuals.T:
        scores = sparse.csr_array((residual / weight, (cluster, np.arange(len(x))))) @ basis @ whitening
        total, noise = scores.sum(axis=0), scores.T @ scores
        # Only products of different clusters count, since their noise is independent.
        mean_square = max(total @ total - np.trace(noise), 0)
        variance = 2 * np.square(noise).sum() + 4 * mean_square * np.trace(noise) / len(noise)
        bounds.append(float(np.sqrt(mean_square + _Z_UPPER * np.sqrt(variance))))
    return bounds
