"""`wardlight serve`: the time until it answers, then its latency under load on loopback."""

import http.client
import json
import os
import random
import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

from programs import timed

USERS, VISITS = 20, 25


def serve(record, *runs):
    token = secrets.token_urlsafe()
    command = ["wardlight", "serve", record, *runs, "--port", "0", "--reviews", "reviews.sqlite"]
    with subprocess.Popen(command, env=os.environ | {"WARDLIGHT_TOKEN": token}, stdout=subprocess.PIPE) as server:
        try:
            with timed():
                port = int(server.stdout.readline().rpartition(b":")[2])
            return _load(port, token)
        finally:
            server.terminate()


def _load(port, token):
    """Each user asks again as soon as the last answer has arrived, with no time to read it."""

    def ask(connection, path, body=None):
        start = time.perf_counter()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
        assert response.status < 300, (path, response.status)
        return time.perf_counter() - start, content

    def connect():
        return http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    ids = [line["admission_id"] for line in json.loads(ask(connect(), "/api/patients")[1])]
    seconds = {"list": [], "patient": [], "review": []}

    def visit(seed):
        connection, chance = connect(), random.Random(seed)
        for turn in range(VISITS):
            admission = chance.choice(ids)
            seconds["list"].append(ask(connection, "/")[0])
            seconds["patient"].append(ask(connection, f"/patient?id={admission}")[0])
            if (turn + seed) % 5 == 0:
                review = {"admission_id": admission, "decision": "continue"}
                seconds["review"].append(ask(connection, "/api/reviews", review)[0])

    with ThreadPoolExecutor(USERS) as pool:
        list(pool.map(visit, range(USERS)))
    centiles = {kind: quantiles(times, n=100) for kind, times in seconds.items()}
    latencies = ", ".join(f"{kind} {1000 * each[49]:.0f}/{1000 * each[94]:.0f}" for kind, each in centiles.items())
    return f"work is the start; median/95th centile in ms with {USERS} users: {latencies}"
