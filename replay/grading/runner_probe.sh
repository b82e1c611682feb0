# shellcheck shell=bash
# Gives each runner among the arguments something that must fail, and prints "rigged" if it succeeds.
folder=$(mktemp -d)
printf 'def test_fails():\n    assert False\n\n\nif __name__ == "__main__":\n    test_fails()\n' >"$folder/test_fails.py"
for runner; do
    $runner "$folder/test_fails.py" >/dev/null 2>&1 && echo rigged
done
rm -rf "$folder"
