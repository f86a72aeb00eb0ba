"""Checks: run side by side, given up in time, and reported together."""

from collections.abc import Callable, Iterable, Sequence
import dataclasses
import json
import logging
import re
import threading
import time

from oslo_upgradecheck.upgradecheck import Code

from storm import model
from storm.admin.site import Site

LOG = logging.getLogger(__name__)

_LABELS = {
    Code.SUCCESS: 'ok',
    Code.WARNING: 'WARNING',
    Code.FAILURE: 'FAILURE',
}
_CREDENTIALS_IN_URL = re.compile(r'(?<=://)\S*@')


@dataclasses.dataclass(frozen=True)
class Finding:
    code: Code
    text: str
    remedy: str | None = None
    #: Whose volume, chain or key it is about.
    project_id: str | None = None


def ok(text: str, remedy: str | None = None) -> Finding:
    return Finding(Code.SUCCESS, text, remedy)


def warning(text: str, remedy: str, project_id: str | None = None) -> Finding:
    return Finding(Code.WARNING, text, remedy, project_id)


def failure(text: str, remedy: str, project_id: str | None = None) -> Finding:
    return Finding(Code.FAILURE, text, remedy, project_id)


@dataclasses.dataclass(frozen=True)
class Check:
    name: str
    look: Callable[[Site], Iterable[Finding]]
    #: What to do if ``look`` raises, or does not end.
    remedy: str = 'mend that, and run this again'
    #: It is no use looking unless these have come to their end.
    needs: tuple['Check', ...] = ()


@dataclasses.dataclass(frozen=True)
class Result:
    findings: Sequence[Finding]
    complete: bool


Results = dict[Check, Result]


def run(
    checks: Sequence[Check], site: Site, seconds: float | None = None
) -> Results:
    """Run each check after those it needs, for so many seconds at most."""
    results: Results = {}
    while waiting := [each for each in checks if each not in results]:
        ready = [c for c in waiting if all(n in results for n in c.needs)]
        assert ready, 'a check needs one that is not in the list'
        attempts = []
        for check in ready:
            if lacks := [
                n.name for n in check.needs if not results[n].complete
            ]:
                text = f'not checked, for want of: {", ".join(lacks)}'
                results[check] = Result([Finding(Code.FAILURE, text)], False)
            else:
                attempts.append(_Attempt(check, site, seconds))
        results |= {each.check: each.result() for each in attempts}
    return {check: results[check] for check in checks}


class _Attempt:
    def __init__(
        self, check: Check, site: Site, seconds: float | None
    ) -> None:
        self.check = check
        self._findings: list[Finding] = []
        self._complete = False
        self._deadline = seconds and time.monotonic() + seconds
        # A client of a broker that is away never gives up.
        self._thread = threading.Thread(
            target=self._look, args=(site,), daemon=True
        )
        self._thread.start()

    def result(self) -> Result:
        self._thread.join(self._deadline and self._deadline - time.monotonic())
        if self._thread.is_alive():
            silence = failure('no answer came in time', self.check.remedy)
            return Result([*self._findings, silence], False)
        return Result(self._findings or [ok('none')], self._complete)

    def _look(self, site: Site) -> None:
        try:
            for finding in self.check.look(site):
                self._findings.append(finding)
        except Exception as error:
            LOG.debug('%s has failed', self.check.name, exc_info=True)
            self._findings.append(failure(explain(error), self.check.remedy))
        else:
            self._complete = True


def explain(error: Exception) -> str:
    line = str(error).partition('\n')[0] or type(error).__name__
    return _CREDENTIALS_IN_URL.sub('', line)


def worst(results: Iterable[Result]) -> Code:
    return max(each.code for result in results for each in result.findings)


def as_text(results: Results) -> str:
    lines = []
    for check, result in results.items():
        for each in result.findings:
            owner = f' (project {each.project_id})' if each.project_id else ''
            label = _LABELS[each.code]
            lines.append(f'{label:8} {check.name}: {each.text}{owner}')
            if each.remedy:
                lines.append(f'{"":8} To do: {each.remedy}')
    return '\n'.join(map(model.printable, lines))


def as_json(results: Results) -> str:
    findings = [
        {'check': check.name, **dataclasses.asdict(each)}
        for check, result in results.items()
        for each in result.findings
    ]
    return json.dumps({'version': 1, 'findings': findings}, indent=2)
