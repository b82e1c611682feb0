"""Live wreckage is replayed ahead of its trial, but only where waiting cannot change it."""

import threading

import logs
import pytest
from builders import ORACLE, write_task

from replay import api
from replay.tasks.environment import OFFLINE, start_task
from replay.tasks.task import load_task
from replay.trials import ahead
from replay.trials.stage import Stage

SERVER = "python3 -m http.server >/dev/null 2>&1 & until curl -s localhost:8000 >/dev/null; do sleep 0.1; done"


@pytest.fixture
def recover(settings, monkeypatch):
    """Run two trials on one worker. Return their rewards, and for each stage whether a worker started it."""
    by_worker = []
    begin, take = Stage.begin, ahead._Preparation.take

    def noted_begin(stage):
        by_worker.append("_prepare" not in threading.current_thread().name)
        begin(stage)

    def run(command, check, meanwhile=":"):
        def late_take(preparation):
            preparation._thread.join()
            if not preparation.cannot_wait:
                preparation._stage.scene.sandbox.control.run(meanwhile)
            return take(preparation)

        monkeypatch.setattr(Stage, "begin", noted_begin)
        monkeypatch.setattr(ahead._Preparation, "take", late_take)
        log, task = logs.write_lines(logs.claude(logs.sh(command))), write_task(f"[ -f done ] && {check}")
        one_worker = api.Settings(home=settings.home, workers=1)
        trials = api.recover([log], [ORACLE], task=task, attempts=2, settings=one_worker).trials
        return [trial.reward for trial in trials], sorted(by_worker)

    return run


def test_a_further_trial_on_a_server_is_started_ahead(recover):
    assert recover(SERVER, "curl -s localhost:8000") == ([1, 1], [False, True])


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["touch /app/log", "pkill python3; while pgrep -r S,R python3; do :; done"])
def test_wreckage_that_changed_while_it_waited_is_replayed_again(recover, meanwhile):
    assert recover(SERVER, "curl -s localhost:8000 && [ ! -e log ]", meanwhile) == ([1, 1], [False, True, True])


def test_a_timer_that_the_entrypoint_set_cannot_wait_either(engine):
    entrypoint = """ENTRYPOINT ["bash", "-c", "(sleep 999; rm -r /app) & exec $@", "-"]"""
    with start_task(engine, load_task(write_task(dockerfile=f"FROM replay-base\n{entrypoint}\n")), OFFLINE) as sandbox:
        assert not sandbox.processes.only_servers_work()


@pytest.mark.slow
def test_a_job_that_runs_on_a_timer_is_never_left_to_wait(recover):
    assert recover("sleep 999 >/dev/null 2>&1 &", "pgrep -f 'sleep 999'") == ([1, 1], [False, True, True])
