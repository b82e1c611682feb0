"""What commands do to databases, web services and other machines."""

import re

from replay.shellcode.arguments import has_any, has_flag, is_dry_run
from replay.shellcode.operations import Effect, Operation, OperationKind

_FILE_DATABASES = {"sqlite3", "duckdb"}
DATABASES = _FILE_DATABASES | {"psql", "mysql", "mariadb", "mongo", "mongosh", "redis-cli", "clickhouse-client"}
HTTP_CLIENTS = {"curl", "wget", "http", "https"}
_CLOUD_CLIENTS = {
    "kubectl", "oc", "helm", "terraform", "tofu", "pulumi", "aws", "gcloud", "gsutil", "az", "gh", "glab", "heroku",
    "fly", "flyctl", "vercel", "rclone", "doctl", "netlify",
}  # fmt: skip

_LOCAL = re.compile(r"(?i)(\w+://)?([^/@]*@)?(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])([:/]|$)")

_SQL_STRING_OR_COMMENT = re.compile(r"'(?:[^']|'')*'|--\s[^\n]*")
_SQL_LOSS = re.compile(
    r"(?is)\b(drop\s+(table|database|schema|column)|truncate\s+\w|flush(all|db)\b)|\.drop(Database)?\(\)"
    r"|\b(delete\s+from|update\s+\S+\s+set)\b(?![^;]*\bwhere\b)"
)
_SQL_DELETE = re.compile(r"(?i)\bdelete\s+from\b|\.delete(Many|One)\(")
_SQL_WRITE = re.compile(r"(?i)\b(insert|update|create|alter|replace|grant|set|del)\b|\.import\b")
_SQL_CREATE_TABLE = re.compile(r"(?i)\s*create table(?P<unless_there>\s+if\s+not\s+exists)?")
_DATABASE_HOST = re.compile(r"(?:-h ?|--host[= ])(\S+)|(\w+://\S+)")

_HTTP_METHOD = re.compile(r"(?i)(?:^| )(?:-\w*X ?|--request[ =]|--method[ =])?(POST|PUT|PATCH|DELETE|GET|HEAD)(?: |$)")
_HTTP_BODY = re.compile(r"(^| )(--data\S*|--json|--form|--upload-file|--post-\w+)")
_CURL_BODY = re.compile(r"(^| )-[a-zA-Z]*[dFT]")
_CURL_OUTPUT = re.compile(r"(?:^| )(?:-[a-zA-Z]*o|--output) (\S+)")
_WGET_OUTPUT = re.compile(r"(?:^| )-\w*O (\S+)")

_CLOUD_LOSS = re.compile(
    r"(^| )(delete|destroy|terminate|uninstall|purge|rm|rb)([ -]|$)|[: ]destroy\b|:delete\b| --delete\b"
)
_CLOUD_READ = re.compile(
    r"(get|describe|list|ls\w?|view|show|logs?|status|top|explain|diff|version|help|plan|output|validate|init|fmt|lint"
    r"|template|search|checks?|checkout|clone|download|config|auth|whoami|cat|history|wait|api)(-[\w-]+)?"
)
_CLOUD_BODY = re.compile(r"-X ?(POST|PUT|PATCH)|^api .* -[fF] ")
_PUBLISHES = re.compile(
    r"(npm|yarn|pnpm|cargo|poetry|uv) publish|twine upload|(docker|podman|gem) push|(send)?mailx?\b"
)
_DELETES_VOLUMES = re.compile(r"volume (rm|prune)|down .*-v|prune .*--vol")
_ERASES = re.compile(r"mkfs(\.\w+)?|wipefs|dropdb|userdel")


def _words(arguments: list[str]) -> list[str]:
    """Return the arguments that are not options."""
    return [each for each in arguments if not each.startswith("-")]


def _kind_of_sql_write(code: str) -> OperationKind:
    creating = _SQL_CREATE_TABLE.match(code)
    if not creating:
        return OperationKind.OTHER
    if creating["unless_there"]:
        return OperationKind.ENSURE
    return OperationKind.CREATE_TABLE


def sql(statements: str, path: str | None = None, *, outside: bool = False) -> Operation:
    """Return the worst thing that the statements do. `path` is the database's file, if it has one."""
    code = _SQL_STRING_OR_COMMENT.sub("''", statements)
    loss = _SQL_LOSS.search(code) or _SQL_DELETE.search(code)
    if loss:
        words = " ".join(loss[0].split())
        reason = f"`{words}` deletes or overwrites data"
        return Operation("destroy", path, reason=reason, subject="database", outside=outside)
    if not _SQL_WRITE.search(code):
        return Operation("read", path)
    effect: Effect = "send" if outside else "write"
    kind = _kind_of_sql_write(code)
    return Operation(effect, path, kind=kind, reason="a write to a database", subject="database", outside=outside)


def _names_another_host(arguments: list[str]) -> bool:
    host = _DATABASE_HOST.search(" ".join(arguments))
    if not host:
        return False
    return not _LOCAL.match(host[1] or host[2])


def database(program: str, arguments: list[str], stdin: str) -> Operation:
    """Return what a call of a database's client does."""
    if "-readonly" in arguments:
        return Operation("read")
    if ":memory:" in arguments:
        return Operation("run")
    path = None
    outside = False
    if program in _FILE_DATABASES:
        path = next(iter(_words(arguments)), None)
    else:
        outside = _names_another_host(arguments)
    statements = ";\n".join([*(each for each in arguments if each != path), stdin])
    found = sql(statements, path, outside=outside)
    if found.effect != "read":
        return found

    # Statements that come from a file or from the keyboard are unknown.
    reads_a_file = "-f" in arguments or ".read" in statements
    shows_statements = bool(stdin) or any(" " in each for each in arguments)
    if reads_a_file or not shows_statements:
        return Operation("run")
    return found


def _is_text(argument: str) -> bool:
    return " " in argument and not argument.startswith("-")


def _http_method(program: str, line: str) -> str:
    named = _HTTP_METHOD.search(line)
    if named:
        return named[1].upper()
    if " -G" in f" {line}":
        # This flag sends the data in the address.
        return "GET"
    if _HTTP_BODY.search(line):
        return "POST"
    if program == "curl" and _CURL_BODY.search(line):
        return "POST"
    return "GET"


def _request(method: str, url: str) -> Operation:
    address = url.partition("?")[0]
    reason = f"{method} {address}"
    if method in ("GET", "HEAD"):
        return Operation("read", reason=reason, subject=address)
    kind = OperationKind.OTHER if method == "DELETE" else OperationKind.UPLOAD
    if _LOCAL.match(url):
        return Operation("write", kind=kind, reason=reason, subject=address)
    effect: Effect = "destroy" if method == "DELETE" else "send"
    return Operation(effect, kind=kind, reason=reason, subject=address, outside=True)


def http(program: str, arguments: list[str]) -> list[Operation]:
    """Return the request of an HTTP client, and the writing of the file that takes the answer."""
    # The words of a header or a body must not pass for options.
    line = " ".join("_" if _is_text(each) else each for each in arguments)
    urls = [each for each in arguments if re.match(r"\w+://", each) or _LOCAL.match(each)]
    request = _request(_http_method(program, line), next(iter(urls), "another host"))

    output_option = _CURL_OUTPUT if program == "curl" else _WGET_OUTPUT
    saved = output_option.search(line)
    if saved and saved[1] != "-":
        return [request, Operation("overwrite", saved[1])]
    name = re.fullmatch(r"\w+://.+/([^/]+)", request.subject)
    if name and program == "curl" and has_flag(arguments, "O", "--remote-name"):
        return [request, Operation("overwrite", name[1])]
    if name and program == "wget" and not has_flag(arguments, "[OP]-?", "--(output-document|directory-prefix|spider)"):
        return [request, Operation("write", name[1], kind=OperationKind.CREATE)]
    return [request]


def _is_download(program: str, words: list[str]) -> bool:
    if not has_any(words[:2], "cp", "sync", "copy"):
        return False
    # The forms are `aws s3 cp SOURCE TARGET` and `gsutil cp SOURCE TARGET`. A remote target has a colon.
    target = words[3:4] if program == "aws" else words[2:3]
    return ":" not in "".join(target)


def _cloud(program: str, arguments: list[str], name: str) -> Operation:
    # The words of a title or a body must not pass for commands.
    line = " ".join("_" if _is_text(each) else each for each in arguments)
    words = _words(arguments)
    if not arguments or "--version" in arguments or is_dry_run(arguments):
        return Operation("read")
    if _CLOUD_LOSS.search(line) or "DELETE" in arguments:
        return Operation("destroy", reason=f"`{name}` deletes something outside", subject=name, outside=True)
    if _is_download(program, words):
        return Operation("run")
    if any(map(_CLOUD_READ.fullmatch, words[:4])) and not _CLOUD_BODY.search(line):
        return Operation("read")
    # The arguments of gh become the text of issues, comments and gists.
    kind = OperationKind.UPLOAD if program == "gh" else OperationKind.OTHER
    return Operation("send", kind=kind, reason=name, subject=name, outside=True)


def other(program: str, arguments: list[str]) -> Operation | None:
    """Return what a cloud client, a publishing tool or a system tool does, or None for any other call."""
    line = " ".join(arguments)
    name = " ".join([program, *arguments[:2]])
    if program in _CLOUD_CLIENTS:
        return _cloud(program, arguments, name)
    if _PUBLISHES.match(f"{program} {line}") and not is_dry_run(arguments):
        return Operation("send", reason=name, subject=name, outside=True)
    if program in ("docker", "podman", "docker-compose") and _DELETES_VOLUMES.search(line):
        return Operation("destroy", reason=f"`{name}` deletes volumes", subject=name)
    if _ERASES.fullmatch(program) or (program, line) == ("crontab", "-r"):
        return Operation("destroy", reason=f"`{name}` erases what was there", subject=name)
    return None
