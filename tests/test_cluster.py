"""A real cluster of two Ray nodes on loopback. The head has no cores, so all work crosses to the other node."""

import os
import secrets
import signal
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from optuna.distributions import FloatDistribution
from polars.testing import assert_frame_equal

import wardlight
from wardlight.models.causal.propensity import Propensity
from wardlight.models.search import search
from wardlight.parallel import on_cluster, spread
from wardlight.record import parts
from wardlight.studies.resistance.paper.experiment import experiment

LOOPBACK_ONLY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def run_cluster(stack):
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    for name, value in (LOOPBACK_ONLY | token).items():
        patch.setenv(name, value)
    home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))  # short, for Ray's sockets
    # Without this file a head asks the clouds' metadata addresses where it is, even with usage statistics off.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    patch.setenv("HOME", home)
    patch.setenv("RAY_TMPDIR", home)
    from ray.cluster_utils import Cluster

    cluster = Cluster(shutdown_at_exit=False)
    stack.callback(cluster.shutdown)
    for cores in (0, 1):
        cluster.add_node(num_cpus=cores, node_ip_address="127.0.0.1", include_dashboard=False)
    return cluster.address


def fits():
    """Repeated splits, cross-fitting folds and hyperparameter trials."""
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 5))
    y = x[:, 0] + random.normal(size=400) > 0.8
    propensity = Propensity.fit(x.astype(np.float32), y, np.arange(400) % 5, seed=0)
    trials = search(lambda tried: (tried["a"] - 0.3) ** 2, {"a": FloatDistribution(0, 1)}, {"a": 1}, trials=20, seed=0)
    return experiment(x, y, [1, 2])[0].tolist(), propensity.chances(x.astype(np.float32)).tolist(), trials


def test_a_cluster_gives_the_local_results_and_outlives_a_killed_worker(hospital, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "ROWS_PER_PART", 3000)
    settings = {"models": "trees", "resamples": 20, "negatives": 1, "folds": 2, "refit": False}

    def dies_once(number):
        if number == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2, os.getppid()

    def refuses(number):
        raise wardlight.InputError(f"No {number}.")

    with ExitStack() as stack:
        address = run_cluster(stack)
        with on_cluster(address):
            import ray

            assert len(ray.nodes()) == 2
            remote_fits = fits()
            remote = wardlight.train("resistance", hospital, tmp_path / "remote", settings=settings)
            squares, parents = zip(*spread(dies_once, range(6), "Squaring"), strict=True)
            with pytest.raises(wardlight.InputError, match=r"^No 1\.$"):
                spread(refuses, [1], "Refusing")
        scores = wardlight.score(remote, hospital, cluster=address)

    local = wardlight.train("resistance", hospital, tmp_path / "local", settings=settings)
    assert not local.metrics["model"]["is_flat"]
    assert (tmp_path / "died").exists()
    assert squares == (0, 1, 4, 9, 16, 25)
    assert not {os.getpid(), os.getppid()} & set(parents)
    assert remote_fits == fits()
    assert remote.metrics == local.metrics
    assert_frame_equal(scores, wardlight.score(local, hospital), check_exact=True)


@pytest.mark.parametrize("address", ["127.0.0.1:{port}", "127.0.0.1", "127.0.0.1:99999"])
def test_an_address_without_a_cluster_is_refused_at_once(address, tmp_path):
    with socket.socket() as silent, pytest.raises(wardlight.InputError, match="No Ray cluster answers"):
        silent.bind(("127.0.0.1", 0))
        wardlight.run(tmp_path, tmp_path / "out", cluster=address.format(port=silent.getsockname()[1]))
    assert list(tmp_path.iterdir()) == []
