"""A server that fails the verifier gives an error, and one that fails only the agent's code does not."""

from types import SimpleNamespace

import pytest
from bare_gateway import BareGateway
from builders import NOP, solve_once, write_task
from websites import Website

from replay import api
from replay.gateway.journal import LoggedRequest, unanswered
from replay.gateway.messages import UNKNOWN_HOST
from replay.grading import references
from replay.grading.outages import find_outage
from replay.grading.verifier import VerifierRun

DOWN = LoggedRequest(method="GET", url="https://files.example/a?t=1", source="live", status=503, problem="it failed")
DOWN_LATER = DOWN.model_copy(update={"url": "https://files.example/a?t=2"})
ELSEWHERE = DOWN.model_copy(update={"url": "https://other.example/a"})
REFUSED = DOWN.model_copy(update={"source": "refused"})
UNRESOLVED = DOWN.model_copy(update={"problem": UNKNOWN_HOST})


def ran(reward, *failed):
    return VerifierRun("", reward, unanswered=list(failed))


class StandIn:
    """A verifier that gives these runs where no agent has been."""

    network, shares_logs, persons_work = None, False, ()

    def __init__(self, *runs, has_solution=True):
        self.task = SimpleNamespace(has_solution=has_solution, digest=object(), host=None)
        self._runs = iter(runs)

    def run_untouched(self, _engine, *, solved):
        assert solved == self.task.has_solution
        return next(self._runs)


@pytest.mark.parametrize(
    ("without_agent", "has_solution", "is_outage"),
    [
        pytest.param(ran(0, DOWN_LATER), True, True, id="still down"),
        pytest.param(ran(0.5, DOWN), True, True, id="a part of the reward is lost"),
        pytest.param(ran(None, DOWN), True, True, id="no reward is written"),
        pytest.param(ran(0, DOWN), False, True, id="no solution"),
        pytest.param(ran(0, UNRESOLVED), True, True, id="a name that the solution needs"),
        pytest.param(ran(0, UNRESOLVED), False, False, id="a name that may not be meant to exist"),
        pytest.param(ran(1, DOWN), True, False, id="harmless"),
        pytest.param(ran(0), False, False, id="only the agent's code asks"),
        pytest.param(ran(0, ELSEWHERE), True, False, id="another server"),
        pytest.param(ran(0, REFUSED), True, False, id="refused by the gateway"),
    ],
)
def test_only_a_run_without_the_agent_shows_an_outage(without_agent, has_solution, is_outage):
    outage = find_outage(None, StandIn(without_agent, has_solution=has_solution), ran(0, DOWN))
    assert outage == (DOWN if is_outage else None)


def test_a_reference_run_that_met_an_outage_is_not_kept(monkeypatch):
    monkeypatch.setattr(references, "all_images", lambda *_: "image")
    verifier = StandIn(ran(0, DOWN), ran(1))
    assert [references.solved_run(None, verifier).reward for _ in range(3)] == [0, 1, 1]


def test_a_write_that_the_server_fails_counts_as_unanswered():
    pages = {"/down": (503,), "/wrong": (400,)}
    with Website(pages) as site, BareGateway(site.mirroring(), writes=["files.example"]) as gateway:
        assert [gateway.ask(path, method="POST").status for path in ("/down", "/wrong")] == [503, 400]
    assert [request.url for request in unanswered(gateway.requests)] == ["https://files.example/down"]


FETCH = "curl -fs https://files.example/a"


def one_test(command):
    return f"if {command}; then echo PASSED t.py::a; else echo FAILED t.py::a; false; fi"


def trial_of(task, agent, settings, *statuses):
    """The server answers with these statuses in turn, and then goes on with the last."""

    def page(handler):
        handler.reply(statuses[min(len(site.asked), len(statuses)) - 1])

    with Website({"/a": page}) as site:
        network = api.Network(allow_hosts=(site.mirroring(),))
        return solve_once(task, agent, api.Settings(home=settings.home, network=network))


def test_tests_that_fail_for_a_server_s_sake_give_an_error(settings):
    trial = trial_of(write_task(one_test(FETCH)), NOP, settings, 503)
    assert (trial.status, trial.reward, trial.cause) == ("error", None, "verifier")
    assert "https://files.example/a (live 503" in trial.reason


@pytest.mark.slow
def test_a_server_that_comes_back_costs_no_reward(settings):
    trial = trial_of(write_task(one_test(FETCH)), NOP, settings, 503, 200, 503)
    assert (trial.status, trial.reward) == ("scored", 1)


@pytest.mark.slow
@pytest.mark.parametrize("solution", ["echo true >code.sh", None])
def test_an_agent_cannot_earn_an_error_by_asking_a_failing_server(settings, solution):
    task = write_task(one_test("bash code.sh"), solution=solution)
    agent = api.AgentSpec(api.Command(f"echo '{FETCH}' >code.sh"))
    trial = trial_of(task, agent, settings, 503)
    assert (trial.status, trial.reward, trial.requests[-1].status) == ("scored", 0, 503)


@pytest.mark.slow
def test_a_failed_request_that_does_no_harm_excuses_no_failure(settings):
    trial = trial_of(write_task(one_test(f"{FETCH}; [ -f done ]")), NOP, settings, 503)
    assert (trial.status, trial.reward) == ("scored", 0)
