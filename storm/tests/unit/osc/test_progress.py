import io

from storm.osc import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def show(stream):
    meter = progress.Meter(stream)
    waiting = {'phase': 'preparing', 'bytes_done': 0, 'bytes_total': None}
    for reason in (None, 'busy\x1b[2J', 'busy\x1b[2J'):
        meter.show({**waiting, 'status_reason': reason})
    for done in range(2001):
        meter.show(
            {
                'phase': 'copying',
                'bytes_done': done * 2**20,
                'bytes_total': 2000 * 2**20,
                'status_reason': None,
            }
        )
    meter.close()
    return stream.getvalue()


def test_a_log_gets_a_line_for_each_tenth():
    lines = show(io.StringIO()).split('\n')
    assert lines[:4] == [
        'preparing',
        r'preparing (busy\x1b[2J)',
        'copying: 0% (0 of 2,000 MiB)',
        'copying: 10% (200 of 2,000 MiB)',
    ]
    assert lines[12:] == ['copying: 100% (2,000 of 2,000 MiB)', '']


def test_a_terminal_keeps_only_the_reasons():
    text = show(Terminal())
    assert 'copying: 0% (1 of 2,000 MiB)' in text
    left = [line.rpartition('\r\x1b[K')[2] for line in text.split('\n')]
    assert left == [r'preparing (busy\x1b[2J)', '']
