"""A real cluster of two Ray nodes on loopback. The head has no cores, so all work crosses to the other node."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_node(stack, home, *options):
    ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--node-ip-address=127.0.0.1"]
    sizes = ["--object-store-memory=300000000", "--min-worker-port=0", "--max-worker-port=0"]
    environment = os.environ | {"HOME": home, "RAY_TMPDIR": home, "PYTHONUNBUFFERED": "1"}
    node = subprocess.Popen([*ray, *sizes, *options], env=environment, stdout=subprocess.PIPE, text=True)
    stack.callback(lambda: (node.terminate(), node.communicate(timeout=60)))
    assert any("Ray runtime started" in line for line in node.stdout)


def run_cluster(stack):
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    for name, value in (LOOPBACK_ONLY | token).items():
        patch.setenv(name, value)
    home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))  # short, for Ray's sockets
    # Without this file a head asks the clouds' metadata addresses where it is, even with usage statistics off.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    port = free_port()
    start_node(stack, home, "--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false")
    start_node(stack, home, f"--address=127.0.0.1:{port}", "--num-cpus=2")
    return f"127.0.0.1:{port}"


def fits():
    """Repeated splits, cross-fitting folds and hyperparameter trials."""
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 5))
    y = x[:, 0] + random.normal(size=400) > 0.8
    propensity = Propensity.fit(x.astype(np.float32), y, np.arange(400) % 5, seed=0)
    trials = search(lambda tried: (tried["a"] - 0.3) ** 2, {"a": FloatDistribution(0, 1)}, {"a": 1}, trials=20, seed=0)
    return experiment(x, y, [1, 2])[0].tolist(), propensity.chances(x.astype(np.float32)).tolist(), trials


def test_a_cluster_gives_the_local_results_and_outlives_a_killed_worker(hospital, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "ROWS_PER_PART", 1500)
    settings = {"models": "ridge,trees", "resamples": 20, "folds": 2}
    local = wardlight.train("resistance", hospital, tmp_path / "local", settings=settings)
    assert not local.metrics["model"]["is_flat"]

    def dies_once(number):
        if number == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2, os.getppid()

    def refuses(number):
        raise wardlight.InputError(f"No {number}.")

    with ExitStack() as stack:
        address = run_cluster(stack)
        with on_cluster(address):
            import ray

            assert len(ray.nodes()) == 2
            remote_fits, (squares, parents) = fits(), zip(*spread(dies_once, range(6), "Squaring"), strict=True)
            with pytest.raises(wardlight.InputError, match=r"^No 1\.$"):
                spread(refuses, [1], "Refusing")
        remote = wardlight.train("resistance", hospital, tmp_path / "remote", settings=settings, cluster=address)
        scores = wardlight.score(remote, hospital, cluster=address)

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
