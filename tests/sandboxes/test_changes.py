"""The change tracker, on each of its ways to look, beside a plain listing of every file."""

import os
import random
from functools import partial

import pytest
from builders import write_task

from replay.tasks.environment import OFFLINE, start_task
from replay.tasks.task import load_task
from sandboxes import SandboxSpec
from sandboxes.changes import walker
from sandboxes.changes.files import Files
from sandboxes.changes.layers import write_layer
from sandboxes.changes.repairs import Repairs, repair
from sandboxes.changes.tracker import Change, ChangeTracker
from sandboxes.names import storable, unstorable

LAYERED = """FROM replay-base
RUN mkdir -p /d/a/b /d/hidden /d/file /d/kept && touch /d/a/b/c /d/hidden/old /d/file/x /d/deleted /d/kept/k \
    && for n in x y; do mkdir -p /d/$n/x/y /d/$n/y; echo $n | tee /d/$n/x/y/z /d/$n/y/x /d/$n/z; done
RUN rm -r /d/hidden /d/deleted && mkdir /d/hidden && echo 1 > /d/hidden/new && ln -s /etc /d/link && ln /d/kept/k /d/k2
"""
LAYERED_MESS = """
cd /d; rm -r a; mkdir -p a/b; rm -r file; echo x > file; rm link; mkdir link; touch link/own deleted hidden/old
mv hidden moved; chown 7:8 kept; mkfifo pipe; ln -s /root/.bashrc out; rm -r /app /logs/agent; mkdir /dev/shm/.d
exec 3> open; echo unsaved >&3; sleep 99 >/dev/null 2>&1 &
"""
OPERATIONS = [
    "echo {n} > {a}",
    "echo {n} >> {a}",
    "mkdir -p {a}",
    "rm -rf {a}",
    "mv -T {a} {b}",
    "mv -T {a} /d/swap && mv -T {b} {a}; mv -T /d/swap {b}",
    "cp -aT {a} {b}",
    "chmod 7{n}0 {a}",
    "ln -sT {b} {a}",
    "ln -T {a} {b}",
]
WATCHED = ["/d", "/app", "/logs", "/dev/shm"]


@pytest.fixture
def layered(engine):
    with start_task(engine, load_task(write_task(dockerfile=LAYERED)), OFFLINE) as started:
        yield started


@pytest.fixture
def notices(monkeypatch):
    monkeypatch.setattr(walker, "MOST_WALKED", 0)


def every_state(sandbox):
    return Files(sandbox).states(sandbox.control.call("find", *WATCHED, "-print0"))


def true_changes(at_start, sandbox):
    now = every_state(sandbox)
    paths = [path for path in at_start | now if at_start.get(path) != now.get(path)]
    return {path: Change(at_start.get(path), now.get(path)) for path in paths}


def quickly(tracker):
    tracker.look(trusts_notices=True)
    return tracker.changes


def random_command(chance):
    def path():
        return "/d/" + "/".join(chance.choices("xyz", k=chance.randint(1, 3)))

    return "; ".join(chance.choice(OPERATIONS).format(a=path(), b=path(), n=chance.randrange(8)) for _ in range(3))


@pytest.mark.parametrize("way", ["walk", "notices", pytest.param("find", marks=pytest.mark.slow)])
def test_every_look_sees_what_a_listing_of_all_files_sees(layered, monkeypatch, way):
    if way == "notices":
        monkeypatch.setattr(walker, "MOST_WALKED", 0)
    if way == "find":
        monkeypatch.setattr(layered.scout, "ask", lambda *_, **__: None)
    at_start, tracker = every_state(layered), ChangeTracker(layered)
    assert quickly(tracker) == {}
    chance = random.Random(way)
    for _ in range(20):
        command = random_command(chance)
        layered.control.run(command)
        assert quickly(tracker) == true_changes(at_start, layered), command
    layered.run(LAYERED_MESS, timeout_sec=30)
    assert quickly(tracker) == true_changes(at_start, layered) == tracker.scan()
    assert tracker.image_files.texts({"/d/hidden/new": at_start["/d/hidden/new"]}) == {"/d/hidden/new": "1\n"}


def test_a_lost_notice_leads_to_a_walk(sandbox, notices):
    tracker = ChangeTracker(sandbox)
    sandbox.control.run("cd /app; mkdir d; echo 1 > d/kept; echo 1 > mapped; cd /")
    quickly(tracker)
    flood = "for ((n = $(</proc/sys/fs/inotify/max_queued_events) / 2; n >= 0; n--)); do : >a >b; done; rm a b"
    losses = [f"(cd /dev/shm; {flood})", "kill -KILL $SCOUT_PID", "ln /app/d/kept /app/twin"]
    for number, loss in enumerate(losses, 2):
        written = "twin" if "twin" in loss else "d/kept"
        sandbox.control.run(f"{loss}; echo >> /app/{written}")
        assert quickly(tracker)["/app/d/kept"].after.size == number + 1, loss

    sandbox.control.run("echo >> /app/twin; : > /app/other; mv /app/other /app/twin")
    assert quickly(tracker)["/app/d/kept"].after.size == 6

    # The kernel gives no notice of this, so only a scan is sure to find it.
    sandbox.control.run("ln /app/mapped /app/d/brief; echo >> /app/d/brief; rm /app/d/brief")
    assert tracker.scan()["/app/mapped"].after.size == 3


def test_a_look_after_many_files_reads_only_what_changed(sandbox, monkeypatch):
    tracker = ChangeTracker(sandbox)
    sandbox.control.run("mkdir /app/many; cd /app/many; seq 600 | xargs touch; cd /")
    assert len(quickly(tracker)) == 601
    asked = []
    monkeypatch.setattr(sandbox.engine, "start", None)
    monkeypatch.setattr(tracker.files, "states_of", lambda entries: asked.extend(entries) or {})
    sandbox.control.run("echo x > /app/many/7")
    quickly(tracker)
    assert "/app/many/7" in asked and set(asked) <= {"/app/many", "/app/many/7"}
    assert b"inotify" in sandbox.control.run("ls -l /proc/$SCOUT_PID/fd")


@pytest.mark.slow
def test_changes_are_still_seen_when_every_tool_is_gone_and_when_they_are_back(layered):
    tracker = ChangeTracker(layered)
    layered.control.run("mv /usr/bin/{perl,find} /d; kill -KILL $SCOUT_PID")
    assert tracker.scan().keys() == {"/usr/bin/perl", "/usr/bin/find", "/d/perl", "/d/find"}
    layered.control.run("mv /d/{perl,find} /usr/bin; echo >/d/new")
    assert list(tracker.scan()) == ["/d/new"]


def test_asking_what_was_lately_written_hides_nothing_from_the_next_look(sandbox):
    tracker = ChangeTracker(sandbox)
    assert tracker.lately_written() == {}
    sandbox.control.run("mkdir /app/d; touch /app/d/new /etc/issue")
    assert tracker.lately_written().keys() == {"/app/d/new", "/etc/issue"}
    assert quickly(tracker).keys() == {"/app/d", "/app/d/new"}


def test_repaired_files_that_swap_places_with_their_directories_have_changed(sandbox):
    # An overlay renames only its newest directories in place. These stand for an image's on a driver that renames all.
    sandbox.control.run("mkdir /app/x /app/y; ln -s 1 /app/x/link; ln -s 2 /app/y/link")
    sandbox.first_listings |= Files(sandbox).listings(["/app", "/app/x", "/app/y"])
    assert repair(sandbox, Repairs(times_ns={"/app/x/link": 5, "/app/y/link": 5}))
    sandbox.disk.untouched_until += 0.002
    tracker = ChangeTracker(sandbox)
    assert tracker.scan() == {} and "/app/x/link" not in tracker.touched
    sandbox.control.run("(cd /app; mv x swap; mv y x; mv swap y)")
    assert {path: change.after.digest for path, change in tracker.scan().items()} == {
        "/app/x/link": "2",
        "/app/y/link": "1",
    }


def test_no_two_file_names_become_one():
    names = [b"\x80", "\U0010fe80".encode()]
    stored = [storable(os.fsdecode(name)) for name in names]
    assert stored[0] != stored[1] and [os.fsencode(unstorable(each)) for each in stored] == names


def test_a_snapshot_holds_the_container_s_files(engine):
    more = r"""
    pkill sleep; ln /d/file /d/twin; touch $'/d/odd\xff' /d/$(printf 'long%.0s' {1..50}); chmod 4750 /d/twin
    python3 -c "import os; os.setxattr('/d/open', 'security.capability', bytes([1, 0, 0, 2, 0, 32] + [0] * 14))"
    touch -d 2020-02-02T00:00:00Z /d/moved /d/file; mknod /d/null c 1 3
    """
    # fuse-overlayfs counts a file's names only once it has seen them all.
    listing = r"""
    find /d -links +1 >/dev/null
    find /d /app /logs/agent -type f -printf '%p f %m %U:%G %s %n %Ts\n' -o -printf '%p %y %m %U:%G %l\n' 2>&1 | sort
    cat /d/open; stat -c %Y /d/moved; python3 -c "import os; print(os.getxattr('/d/open', 'security.capability'))" """
    with start_task(engine, load_task(write_task(dockerfile=LAYERED)), OFFLINE) as started:
        started.run(LAYERED_MESS + more, timeout_sec=30)
        expected, tracker = started.run(listing, timeout_sec=30), ChangeTracker(started)
        tracker.scan()
        saved = started.disk.snapshot(partial(write_layer, started, tracker))
    image = saved.name
    with engine.start(SandboxSpec(image, workdir="/")) as copy:
        found = copy.run(listing, timeout_sec=30)
    engine.await_removals()
    assert (
        engine.images.remove(image) and expected.exit_code == 0 and "/d/twin f 4750 0:0 2 2 1580601600" in found.output
    )
    assert found.output == expected.output
    assert saved.is_commit == ("containerd" in engine.description)
