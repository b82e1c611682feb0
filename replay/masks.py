"""What differs on every run and is no divergence: clock times, durations, process ids and host names."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_CLOCK = r"[0-2]?\d:[0-5]\d:[0-6]\d(?:[.,]\d+)?(?: [AP]M)?(?:Z| ?[+-]\d\d:?\d\d| [A-Z]{1,3}T\b| UTC)?"
_TIMES = re.compile(
    rf"{_DAY},? +(?:{_MONTH} +\d\d?|\d\d? {_MONTH}(?: \d{{4}})?) +{_CLOCK}(?: \d{{4}})?(?: [+-]\d{{4}})?"
    rf"|\b\d{{4}}[-/]\d\d[-/]\d\d[T _](?:{_CLOCK}|\d\d:\d\d)"
    rf"|\b\d\d/{_MONTH}/\d{{4}}[: ]{_CLOCK}"
    rf"|\b{_MONTH} +\d\d? +(?:\d{{4}}, )?(?:{_CLOCK}|\d\d:\d\d)"
    rf"|(?<![\d:]){_CLOCK}(?![\d:])"
)
_DURATIONS = re.compile(r"\b(?:\d+m)?\d+\.\d+ ?(?:s|ms|secs?|seconds?)\b|\b\d+ ?(?:ms|µs)\b|\b[\d.]+ ?[kKMG]i?B/s")
_SETTING = re.compile(r"(?i)(timeout|interval|delay|ttl|limit|max|min|threshold)\w*\W? ?[=:]")
_OTHERS = [
    (re.compile(r"(\[\d+\]) \d+$"), r"\1 <pid>"),
    (re.compile(r"(?i)\b((?:p?pid|process id)[ :=]+|process )\d+\b(?! [a-z]+s\b)"), r"\1<pid>"),
    (re.compile(r"(line \d+:) +\d+ (?=[A-Z])"), r"\1 <pid> "),
    (re.compile(r"\b0x[57][0-9a-f]{11}\b"), "<address>"),
    (re.compile(r"\b(?=\d*[a-f])[0-9a-f]{12}\b"), "<host>"),
    (re.compile(r"(?<=@)[\w.-]+(?=:[~/].*[#$](?: |$))"), "<host>"),
    # The size and link count of a directory, and the block total, belong to the file system.
    (re.compile(r"^(d[-rwxsStT]{9})[.+]? +\d+( +\S+ +\S+) +[\d.]+[KM]? "), r"\1\2 "),
    (re.compile(rf"^([-dlpsbc][-rwxsStT]{{9}}.* ){_MONTH} +\d\d? +\d{{4}} "), r"\1<time> "),
]
_BLOCK_TOTAL = re.compile(r"total [\d.]+[KMG]?")
_LISTING_ROW = re.compile(r"[-dlpsbc][-rwxsStT]{9}")
_EPOCH = re.compile(r"\b(\d{10})(?:\d{3}|\d{6}|\d{9}|\.\d+)?\b")
_DAY_SEC = 86_400


class Masks:
    """`run_times` are moments of the log's run and of the replays. A date or a minute near one of them is no data."""

    def __init__(self, run_times: Iterable[datetime]) -> None:
        times = [time.astimezone(UTC) for time in run_times]
        self._epochs = {round(time.timestamp() / _DAY_SEC) for time in times}
        days = {(time + timedelta(hours=hours)).date() for time in times for hours in (-12, 0, 12)}
        self._years = {str(day.year) for day in days}
        self._day_names = {f"{day:%b} {day.day}" for day in days} | {f"{day.day} {day:%b}" for day in days}
        dates = {day.strftime(form) for day in days for form in ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%m/%d/%y")}
        self._dates = re.compile(rf"(?<!\d)(?:{'|'.join(sorted(dates))})(?:[-_T]?\d{{4}}(?:\d\d)?)?(?!\d)")
        near = {time + timedelta(minutes=minutes) for time in times for minutes in range(-2, 4)}
        # Without a colon it could be a count, so it must be part of a name.
        minutes = sorted({rf"(?<![\d:]){time:%H:%M}|(?<=[-_.]){time:%H%M}(?:[0-5]\d)?" for time in near})
        self._minutes = re.compile(rf"(?:{'|'.join(minutes)})(?![\d:])")

    def run_times(self, text: str) -> str:
        """Mask the times that a run may have written, and leave those of other days."""
        return self._near(_TIMES.sub(lambda match: "<time>" if self._is_near(match[0]) else match[0], text))

    def _is_near(self, time: str) -> bool:
        words = re.sub(r"\b0(?=\d )", "", " ".join(re.split(r"[\s/]+", time)))
        if re.search(_MONTH, time):
            years = set(re.findall(r"(?<![+\d.-])\d{4}\b", time))
            return years <= self._years and any(re.search(rf"\b{name}\b", words) for name in self._day_names)
        return bool(self._dates.search(time)) or not re.match(r"\d{4}", time)

    def _near(self, text: str) -> str:
        def epoch(match: re.Match[str]) -> str:
            day = round(int(match[1]) / _DAY_SEC)
            return "<time>" if self._epochs & {day - 1, day, day + 1} else match[0]

        return self._minutes.sub("<time>", _EPOCH.sub(epoch, self._dates.sub("<time>", text)))

    def lines(self, lines: list[str]) -> list[str]:
        masked = []
        for line, following in zip(lines, [*lines[1:], ""], strict=False):
            if not line:
                masked.append("")
                continue
            text = " ".join(line.replace("\ufffd", "").split())
            if _BLOCK_TOTAL.fullmatch(text) and _LISTING_ROW.match(following):
                text = "total"
            for pattern, replacement in _OTHERS:
                text = pattern.sub(replacement, text)
            # Output shows the times of files too, which are as old as the image.
            text = self._near(_TIMES.sub("<time>", text))
            masked.append(text if _SETTING.search(text) else _DURATIONS.sub("<duration>", text))
        return masked
