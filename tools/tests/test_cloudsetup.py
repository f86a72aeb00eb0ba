"""Editing other projects' files. A lab that works shows the rest."""

import random

from oslo_config import cfg
import pytest

from cloudlab import layout
from cloudsetup import ini
from cloudsetup import settings
from cloudsetup.site import SetupError

SECTIONS = 'DEFAULT', 'a', 'a-b'
OPTIONS = 'x', 'xy', 'y'


def read(path):
    sections = {}
    cfg.ConfigParser(str(path), sections).parse()
    return {
        (section, option): values
        for section, options in sections.items()
        for option, values in options.items()
    }


def random_file(rng):
    lines = []
    for section in rng.choices(SECTIONS, k=rng.randrange(6)):
        lines.append(f'[{section}]')
        for option in rng.choices(OPTIONS, k=rng.randrange(4)):
            lines += rng.choice([[], [''], [f'# {option} = comment']])
            lines.append(
                option + rng.choice(['=1', ' = %(x)s', ' = a=b', '='])
            )
            lines += rng.choice([[], [], ['  y = continued']])
    return '\n'.join(lines)


def test_an_update_changes_its_own_options_and_no_other(tmp_path):
    rng, path = random.Random(1), tmp_path / 'some.conf'
    for _ in range(300):
        path.write_text(text := random_file(rng))
        wanted = {
            section: dict.fromkeys(rng.sample(OPTIONS, 2), 'new')
            for section in rng.sample(SECTIONS, 2)
        }
        expected = read(path) | {
            (section, option): ['new']
            for section in wanted
            for option in wanted[section]
        }

        ini.update(path, wanted)

        assert read(path) == expected, text
        assert path.read_text().count('#') == text.count('#')


@pytest.fixture
def cinder_conf(tmp_path):
    path = tmp_path / 'cinder.conf'
    path.write_text(
        '[DEFAULT]\nscheduler_default_filters = DriverFilter, CapacityFilter\n'
        '[fast]\nvolume_driver = some.Driver\n'
        '[other]\nvolume_driver = other.Driver\n'
    )
    return path


def test_a_back_end_is_wrapped_only_once(cinder_conf):
    for _ in range(2):
        settings.cinder(layout.SITE, cinder_conf, ['fast'], '192.0.2.2')

    found = read(cinder_conf)
    assert found['fast', 'volume_driver'] == ['storm.cinder.driver.Driver']
    assert found['fast', 'storm_wrapped_driver'] == ['some.Driver']
    assert found['other', 'volume_driver'] == ['other.Driver']
    assert found['DEFAULT', 'scheduler_default_filters'] == [
        'DriverFilter,CapacityFilter,JsonFilter'
    ]


def test_an_unknown_back_end_changes_nothing(cinder_conf):
    before = cinder_conf.read_text()

    with pytest.raises(SetupError, match='for the back end slow'):
        settings.cinder(
            layout.SITE, cinder_conf, ['fast', 'slow'], '192.0.2.2'
        )

    assert cinder_conf.read_text() == before
