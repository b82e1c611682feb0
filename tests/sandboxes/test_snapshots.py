"""A trial starts from the state that was graded: a snapshot keeps it, or the loss is noticed."""

from types import SimpleNamespace

import pytest
from builders import write_task

from replay.core.trajectory import Action, Trajectory, Turn
from replay.reproduce import snapshots
from replay.reproduce.checking import make_wreckage
from replay.reproduce.live import LOST_IN_AN_EXPORT, LiveKind, easily_missed, live_reasons, unstorable_files
from replay.reproduce.scenes import enter_wreckage
from replay.reproduce.snapshots import make_checkpoints
from replay.reproduce.tracing.effects import EffectTracer
from replay.tasks.environment import OFFLINE, start_task
from replay.tasks.task import load_task
from sandboxes import BASE_IMAGE, SandboxSpec
from sandboxes.changes.log import ChangeLog
from sandboxes.changes.repairs import Repairs, plan_repairs, repair
from sandboxes.changes.tracker import Change, ChangeTracker
from sandboxes.file_details import NS_PER_SEC, FileDetails, as_seconds, parse_details
from sandboxes.file_state import FileState

NO_PLAYER = SimpleNamespace(owns=lambda process: False)
SET_ATTRIBUTE = "python3 -c 'import os, sys; os.setxattr(*sys.argv[1:3], bytes.fromhex(sys.argv[3]))'"
ACL = "0200000001000600ffffffff02000000e803000004000400ffffffff10000400ffffffff20000400ffffffff"


@pytest.fixture(params=["layer", pytest.param("commit", marks=pytest.mark.slow)])
def either_way(request, monkeypatch):
    if request.param == "commit":
        monkeypatch.setattr(snapshots, "write_layer", lambda *_: False)


def failure_of(*commands):
    actions = [Action("command", command) for command in commands]
    return Trajectory(format="test", agent="test", shell="lasting", turns=[Turn("agent", "", actions=actions)])


@pytest.mark.parametrize(("time_ns", "text"), [(1798278938452115533, "1798278938.452115533"), (-5, "-0.000000005")])
def test_a_time_is_written_in_full(time_ns, text):
    assert as_seconds(time_ns) == text


def test_attributes_are_read_from_tar_s_listing():
    listing = (
        'drwxr-xr-x* 0/0 0 2026-01-01 10:00 "/d/"\n  x: 44 system.posix_acl_default\n'
        '-rw-r--r--* 0/0 0 2026-01-01 10:00 "/d/\\303\\251 \\"\\n"\n  x: 1 user.a\n'
        '-rw-r--r--* 0/0 0 2026-01-01 10:00 "/d/ping"\n  x: 20 security.capability\n'
    )
    paths = ["/d", '/d/é "\n', "/d/ping"]
    details = parse_details([field for path in paths for field in (path, "f", "7.2500000000", "1")], listing)
    assert [details[path].has_attributes for path in paths] == [True, True, False]
    assert details["/d"].modified_ns == 7_250_000_000


def test_a_name_that_stands_for_a_deletion_cannot_be_stored():
    assert [each.kind for each in unstorable_files({"/a/.wh.b": FileDetails(0, 1)})] == [LiveKind.RESERVED_NAME]


def test_a_commit_may_miss_an_old_time_on_a_file_of_the_same_size():
    one, two, longer = (FileState("file", "644", "0:0", len(text), text) for text in ("a", "b", "cc"))
    changes = {"/swapped": Change(one, two), "/edited": Change(one, two), "/grown": Change(one, longer)}
    old, new = 5 * NS_PER_SEC, 20 * NS_PER_SEC
    details = {"/swapped": FileDetails(old, 1), "/edited": FileDetails(new, 2), "/grown": FileDetails(old, 3)}
    assert easily_missed(changes, details, began_sec=10) == {"/swapped"}


def test_only_a_commit_needs_all_times_repaired():
    file, folder = FileState("file", "644", "0:0"), FileState("directory", "755", "0:0")
    states = {"/d": folder, "/d/a": file, "/d/b": file, "/e": folder, "/e/part": file, "/e/whole": file}
    details = {"/d": FileDetails(1, 1), "/d/a": FileDetails(2, 2), "/d/b": FileDetails(2, 2), "/e": FileDetails(0, 3)}
    details |= {"/e/part": FileDetails(5, 4), "/e/whole": FileDetails(NS_PER_SEC, 5)}
    linking = Repairs({"/d/b": "/d/a"}, {"/d": 1, "/d/a": 2, "/e": 0})
    assert plan_repairs(states, details, is_commit=False) == linking
    assert plan_repairs(states, details, is_commit=True).times_ns.keys() == states.keys() - {"/e/whole"}


def test_a_time_that_the_engine_cannot_unpack_is_repaired():
    times_ns = {"/early": -1, "/epoch": 0, "/late": 1 << 63}
    states = dict.fromkeys(times_ns, FileState("file", "644", "0:0"))
    details = {path: FileDetails(time_ns, inode) for inode, (path, time_ns) in enumerate(times_ns.items())}
    assert plan_repairs(states, details, is_commit=False).times_ns == {"/early": -1, "/late": 1 << 63}


@pytest.mark.parametrize("missing", ["perl", "touch"])
def test_either_perl_or_touch_sets_the_times(sandbox, missing):
    sandbox.control.run(f"rm /usr/bin/{missing}; mkdir /app/d; : > '/app/d/a b'; ln -s nowhere /app/link")
    times_ns = {"/app/d": 1798278938452115533, "/app/d/a b": -1_500_000_000, "/app/link": 7}
    assert repair(sandbox, Repairs(times_ns=times_ns))
    assert ChangeTracker(sandbox).files.times_ns(times_ns) == times_ns
    assert not repair(sandbox, Repairs(times_ns={"/app/missing/file": 1}))


def test_a_commit_stores_no_value_that_only_the_container_was_given(engine):
    given = {"TOKEN": "secret-one", "PATH": "/secret-two:/usr/bin"}
    with engine.start(SandboxSpec(BASE_IMAGE, env=given)) as sandbox:
        image = sandbox.disk.snapshot().name
    stored = engine.api.inspect_image(image)["Config"]
    with engine.start(SandboxSpec(image, env=given)) as copy:
        assert copy.env == sandbox.env
    engine.await_removals()
    engine.images.remove(image)
    assert "secret-" not in str(stored)


def test_each_loss_is_noticed(engine):
    losses = {
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"s\")'": ("/app/s is a socket", "rm s"),
        f"touch é; {SET_ATTRIBUTE} é user.a 01": ("/app/é has an ACL or an extended attribute", "rm é"),
        f"mkdir d; {SET_ATTRIBUTE} d system.posix_acl_default {ACL}": ("/app/d has an ACL", "rmdir d"),
        "mkfifo p": ("/app/p is a named pipe", "rm p"),
        "chmod 600 /dev/zero": ("the change to /dev/zero is in no snapshot", "chmod 666 /dev/zero"),
        "chmod 700 /": ("the change to / is in no snapshot", "chmod 755 /"),
        "rm /dev/full": ("the change to /dev/full", "mknod -m 666 /dev/full c 1 7"),
        "touch /dev/mqueue/q": ("the change to /dev/mqueue/q", "rm /dev/mqueue/q"),
        "ipcmk -S 1": ("the System V object sem 0", "ipcrm -a"),
        "rmdir /logs/agent": ("/logs/agent is made anew", "mkdir -m 777 /logs/agent"),
        "mv /bin/tar /bin/tar~": (None, "mv /bin/tar~ /bin/tar"),
        f"{SET_ATTRIBUTE} /etc/issue system.posix_acl_access {ACL}": ("/etc/issue has an ACL", ":"),
    }
    with start_task(engine, load_task(write_task()), OFFLINE) as sandbox:
        tracker = ChangeTracker(sandbox)
        for mess, (sentence, undo) in losses.items():
            assert sandbox.run(mess, timeout_sec=30).exit_code == 0
            reasons = live_reasons(sandbox, tracker, NO_PLAYER, tracker.scan(), tracker.details())
            if sentence:
                assert len(reasons) == 1 and reasons[0].sentence.startswith(sentence)
            else:
                assert [each.kind for each in reasons] == [LiveKind.UNREADABLE]
            sandbox.run(undo, timeout_sec=30)


def test_an_entrypoint_hides_no_other_reason(engine):
    task = load_task(write_task(dockerfile='FROM replay-base\nENTRYPOINT ["env"]\n'))
    failure = failure_of("sleep 99 >/dev/null 2>&1 &", "touch /dev/shm/a", "exec 7>lock; flock 7")
    wreckage = make_wreckage(engine, task, failure, OFFLINE, keep=True)
    kinds = [reason.kind for reason in wreckage.live_reasons]
    assert kinds == [LiveKind.ENTRYPOINT, LiveKind.PROCESSES, LiveKind.MOUNT, LiveKind.KERNEL]
    assert "the lock on /app/lock" in wreckage.live and LOST_IN_AN_EXPORT.intersection(kinds) == set(kinds[1:])


def test_times_and_links_are_kept(engine, either_way):
    listing = r"find /app /srv /etc/issue -printf '%p %y %T@\n' | sort"
    mess = "mkdir d; touch d/a; sleep 0.02; echo b > d/b; ln d/b twin; ln -s d link"
    only_times = "touch /srv/gone /etc/issue; rm /srv/gone; touch -d 1960-01-01 d/old; touch -d 2300-01-01 far"
    failure = failure_of(mess, only_times, f"listed=$({listing})")
    task = load_task(write_task())
    wreckage = make_wreckage(engine, task, failure, OFFLINE, keep=True)
    assert wreckage.live is None
    with enter_wreckage(engine, task, failure, OFFLINE, wreckage) as scene:
        script = f'{scene.shell_state}\n[[ $listed ]] && diff <(echo "$listed") <({listing})'
        compared = scene.sandbox.run(script, timeout_sec=30)
        assert scene.inherited and scene.tracker.scan() == {}
        assert not any(map(scene.tracker.files.is_touched, ["/app/d/b", "/app/twin"]))
        scene.sandbox.run("echo c > twin; rm link", timeout_sec=30)
        assert list(scene.tracker.scan()) == ["/app/d/b", "/app/link", "/app/twin"]
    engine.await_removals()
    engine.images.remove(wreckage.snapshot.image)
    assert compared.exit_code == 0, compared.output


@pytest.mark.slow
def test_a_change_that_keeps_size_and_time_is_not_lost(engine, either_way):
    swap = "cp -p /etc/issue old; tr a-z A-Z < old > /etc/issue; touch -r old /etc/issue"
    failure, task = failure_of(swap), load_task(write_task())
    wreckage = make_wreckage(engine, task, failure, OFFLINE, keep=True)
    with enter_wreckage(engine, task, failure, OFFLINE, wreckage) as scene:
        text = scene.sandbox.read("/etc/issue")
    if wreckage.snapshot:
        engine.await_removals()
        engine.images.remove(wreckage.snapshot.image)
    assert text.isupper()


def test_no_checkpoint_is_made_of_a_state_that_it_would_lose(engine):
    failure, task = failure_of("touch /dev/extra", "rm /dev/extra"), load_task(write_task())
    wreckage = make_wreckage(engine, task, failure, OFFLINE, keep=False)
    saved = make_checkpoints(engine, task, failure, OFFLINE, wreckage, [1, 2], with_shell=False)
    for each in saved.values():
        engine.images.remove(each.image)
    assert list(saved) == [2]


def test_an_action_is_measured_from_the_outside_change_before_it(sandbox):
    log = ChangeLog(ChangeTracker(sandbox))
    tracer = EffectTracer(log)
    log.note(None)
    sandbox.run("echo theirs >> /etc/issue", timeout_sec=30)
    log.note(None)
    sandbox.run("echo ours >> /etc/issue", timeout_sec=30)
    log.note(1)
    assert [(each.action, len(each.added_lines)) for each in tracer.effects] == [(1, 1)]
