import pytest

from sandboxes.changes import ChangeTracker

MESS = r"""
echo a > new; mkdir -p d/e; touch $'d/e/odd\n\xff' /etc/passwd; ln -s new link
chmod 600 /etc/group; rm /etc/issue; mv /etc/skel /opt/skel; echo x > gone; rm gone
"""


def summary(changes):
    return {path: change.after.kind if change.after else None for path, change in changes.items()}


def test_nothing_of_ours_shows_as_a_change(sandbox):
    assert ChangeTracker(sandbox).scan() == {}


@pytest.mark.parametrize("damage", ["", "rm /usr/bin/sha256sum"], ids=["with find", "through the engine"])
def test_changes(sandbox, damage):
    sandbox.run(MESS + damage, timeout_sec=30)
    changes = ChangeTracker(sandbox).scan()
    found = summary(changes)
    assert {path: kind for path, kind in found.items() if not path.startswith(("/etc/skel/", "/usr/bin"))} == {
        "/app/new": "file",
        "/app/d": "directory",
        "/app/d/e": "directory",
        "/app/d/e/odd\n" + ("\ufffd" if damage else "\U0010feff"): "file",
        "/app/link": "link",
        "/etc/group": "file",
        "/etc/issue": None,
        "/etc/skel": None,
        "/opt/skel": "directory",
        **{f"/opt/skel/{name}": "file" for name in (".bashrc", ".profile", ".bash_logout")},
    }
    assert (changes["/etc/group"].before.mode, changes["/etc/group"].after.mode) == ("644", "600")
    assert changes["/app/new"].after.digest == "87428fc522803d31065e7bce3cf03fe475096631e5e07bbd7a0fde60c4cf25c7"


def test_changes_on_mounts_and_changes_taken_back(sandbox):
    tracker = ChangeTracker(sandbox)
    sandbox.run("touch /dev/shm/a; echo x >> /etc/hosts; mv /etc/issue /tmp", timeout_sec=30)
    assert {path for path in tracker.scan() if tracker.is_mounted(path)} == {"/dev/shm/a", "/etc/hosts"}
    sandbox.run("rm /dev/shm/a; mv /tmp/issue /etc", timeout_sec=30)
    assert list(tracker.scan()) == ["/etc/hosts"]
