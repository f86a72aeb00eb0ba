"""Describes plugins and tries stacks out, apart from every volume."""

from collections.abc import Callable
import logging
import pathlib
import shutil
import threading
import time

from storm.agent.middlebox import caches
from storm.agent.middlebox import journal
from storm.agent.middlebox import monitor
from storm.agent.middlebox import plugins
from storm.agent.middlebox import probe
from storm.agent.middlebox import relay
from storm.agent.middlebox import replication
from storm.rpc import box

LOG = logging.getLogger(__name__)

#: What failed is tried again after this long, if it is still wanted.
RETRY_SECONDS = 30.0

# A dry run wants a URL, and never dials it.
_NOWHERE = 'iscsi://127.0.0.1/iqn.2016-06.org.openstack.storm:trial/1'
_NOBODY = box.Replication(
    name='original',
    replicas=(box.Member(name='copy', url=f'{_NOWHERE}1'),),
    witnesses=(box.Member(name='witness', url=f'{_NOWHERE}2'),),
)

#: A stack to try, or the path of a plugin to describe.
Question = box.Trial | str
Answer = box.Verdict | box.Description


class Inspector(threading.Thread):
    """Answers one question at a time, and keeps answers while they are due."""

    def __init__(
        self,
        program: relay.Program,
        directory: pathlib.Path,
        log: journal.Journal,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(name='inspector', daemon=True)
        self._program = program
        self._directory = directory
        self._log = log
        self._on_change = on_change
        self._shelf = plugins.Shelf(program, directory, log)
        #: When each question is next worked on. None means never.
        self._due: dict[Question, float | None] = {}
        self._answers: dict[Question, Answer] = {}
        self._asked = threading.Condition()

    def want(self, wanted: box.Wanted) -> None:
        trials = [wanted.trial] if wanted.trial else []
        questions: list[Question] = [*trials, *wanted.describe]
        with self._asked:
            self._due = {q: self._due.get(q, 0.0) for q in questions}
            self._answers = {
                q: answer
                for q, answer in self._answers.items()
                if q in self._due
            }
            self._asked.notify()

    def answers(self) -> list[Answer]:
        with self._asked:
            return list(self._answers.values())

    def run(self) -> None:
        while True:
            question = self._next()
            answer = self._answer(question)
            with self._asked:
                if question in self._due:
                    retry = time.monotonic() + RETRY_SECONDS
                    self._due[question] = retry if answer.error else None
                    self._answers[question] = answer
            self._on_change()

    def _next(self) -> Question:
        with self._asked:
            while True:
                due = {q: at for q, at in self._due.items() if at is not None}
                first = min(due, key=due.__getitem__, default=None)
                if first is None:
                    self._asked.wait()
                elif (left := due[first] - time.monotonic()) > 0:
                    self._asked.wait(left)
                else:
                    return first

    def _answer(self, question: Question) -> Answer:
        declaration = error = None
        try:
            self._directory.mkdir(mode=0o700, exist_ok=True)
            if isinstance(question, str):
                declaration = self._shelf.describe(question)
            else:
                self._try(question)
        except Exception as failure:
            # Whatever went wrong, the question must get its answer.
            expected = isinstance(failure, plugins.Unusable)
            error = str(failure)[: box.MAX_REASON_LENGTH]
            LOG.warning('Inspection: %r', error, exc_info=not expected)
            self._log.note(error)
        shutil.rmtree(self._directory, ignore_errors=True)
        if isinstance(question, str):
            return box.Description(
                path=question, declaration=declaration, error=error
            )
        return box.Verdict(digest=question.digest, error=error)

    def _try(self, trial: box.Trial) -> None:
        key, rules = self._directory / 'key', self._directory / 'rules'
        key.write_text('opens nothing')
        rules.touch()
        supplied = {
            'encrypt': monitor.option('key-file', key),
            caches.NAME: monitor.option('file', self._directory / 'cache'),
            monitor.NAME: monitor.option('rules', rules),
            replication.NAME: replication.options(_NOBODY),
        }
        arguments = ['--dry-run', '--mode', trial.mode]
        for service in self._shelf.prepare(trial.services, trial.plugins):
            name = box.service_name(service)
            arguments += ['--service', service + supplied.get(name, '')]
        result = probe.run(self._program, *arguments, _NOWHERE)
        self._shelf.record(result.stdout + result.stderr)
        if result.error:
            raise plugins.Unusable(self._shelf.reword(result.error))
