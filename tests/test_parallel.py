import threading
import time

import pytest

from wardlight import parallel


def test_results_keep_their_order_and_items_are_drawn_only_a_little_ahead():
    drawn = []

    def items():
        for number in range(60):
            drawn.append(number)
            yield number

    seen = parallel.spread(lambda number: (number, len(drawn)), items(), "Counting")
    assert [number for number, _ in seen] == list(range(60))
    assert max(count - number for number, count in seen) <= 2 * parallel.WORKERS


def test_a_failure_stops_the_pieces_that_are_still_running(monkeypatch):
    monkeypatch.setattr(parallel, "WORKERS", 2)
    began, stopped = threading.Event(), threading.Event()

    def work(fails):
        if fails:
            began.wait()
            raise KeyboardInterrupt
        began.set()
        try:
            for _ in range(3000):
                parallel.stop_if_abandoned()
                time.sleep(0.01)
        except Exception:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        parallel.spread(work, [True, False], "Failing")
    assert stopped.wait(20)
