import json
import os
import signal
import threading
import time
from pathlib import Path

import pytest

from rgcv_framework.cli.processing import Job

RUN = ("denoise", "in", "--family", "tikhonov", "--json")


def statuses(result):
    return "".join(entry["status"][0] for entry in json.loads(result.stdout))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(autouse=True)
def folder(save_noisy):
    for seed, name in enumerate(["a.png", "b.tif", "c.jpg"]):
        save_noisy(f"in/{name}", seed)


def test_a_bad_file_does_not_stop_the_rest(rgcv_command):
    Path("in/a0.png").write_text("no image")
    Path("in/notes.txt").write_text("not an input")
    result = rgcv_command(*RUN, code=2)
    assert statuses(result) == "dfdd"
    assert sorted(contents("in/denoised")) == ["a.png", "b.tif", "c.jpg"]
    assert "Verdict" in result.stderr
    assert "1 of 4 images failed" in result.stderr


def test_an_interrupted_folder_resumes(rgcv_command, monkeypatch):
    rgcv_command(*RUN, "-o", "whole")
    run = Job.run

    def interrupted(job):
        if job.name == "c.jpg":
            raise KeyboardInterrupt
        return run(job)

    with monkeypatch.context() as patch:
        patch.setattr(Job, "run", interrupted)
        rgcv_command(*RUN, "-o", "out", code=130)
    assert sorted(contents("out")) == ["a.png", "b.tif"]
    assert statuses(rgcv_command(*RUN, "-o", "out")) == "ssd"
    assert contents("out") == contents("whole")


def test_only_results_of_the_same_input_and_settings_are_skipped(rgcv_command, save_noisy):
    first = json.loads(rgcv_command(*RUN).stdout)
    again = json.loads(rgcv_command(*RUN, "--workers", 1).stdout)
    assert again == [{**entry, "status": "skipped"} for entry in first]
    save_noisy("in/a.png", seed=9)
    Path("in/denoised/c.jpg").write_bytes(Path("in/denoised/c.jpg").read_bytes()[:-200])
    assert statuses(rgcv_command(*RUN)) == "dsd"
    assert statuses(rgcv_command(*RUN, "--force")) == "ddd"
    assert statuses(rgcv_command(*RUN, "--option", "order=1")) == "ddd"


def test_a_report_lists_a_page_for_each_image(rgcv_command):
    Path("in/c.jpg").write_text("no image")
    rgcv_command(*RUN, "--report", "all.html", code=2)
    assert "it is not a PNG" in Path("all.html").read_text()
    assert 'href="all_files/b.tif.html"' in Path("all.html").read_text()
    assert sorted(contents("all_files")) == ["a.png.html", "b.tif.html"]


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(rgcv_command, save_noisy):
    distributed = pytest.importorskip("distributed")
    Path("in/bad.png").write_text("no image")
    rgcv_command(*RUN, "-o", "serial", code=2)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        killed = []

        def kill_a_busy_worker():
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                for nanny in cluster.workers.values():
                    if cluster.scheduler.workers[nanny.worker_address].processing:
                        os.kill(nanny.pid, signal.SIGKILL)
                        killed.append(nanny.worker_address)
                        break
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        result = rgcv_command(*RUN, "-o", "spread", "--scheduler", cluster.scheduler_address, code=2)
        killer.join()
        assert killed
        assert killed[0] not in cluster.scheduler.workers
        assert statuses(result) == "ddfd"
        assert contents("spread") == contents("serial")
        again = rgcv_command(*RUN, "-o", "spread", "--scheduler", cluster.scheduler_address, code=2)
        assert statuses(again) == "ssfs"


def test_an_interrupt_during_garbage_collection_is_not_lost(rgcv_command, monkeypatch):
    class Garbage:
        def __del__(self):
            raise KeyboardInterrupt

    def run(job):
        Garbage()
        for _ in range(500):
            time.sleep(0.01)

    monkeypatch.setattr(Job, "run", run)
    # A shell starts background jobs with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        rgcv_command(*RUN, code=130)
    finally:
        signal.signal(signal.SIGINT, previous)
