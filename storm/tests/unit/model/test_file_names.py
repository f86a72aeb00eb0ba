import random
import subprocess

import pytest

from storm.model import file_names

PIECES = [
    *(bytes([byte]) for byte in range(1, 256)),
    *(text.encode() for text in 'é\u202e\u2028\xa0\x9b\U0001f512'),
    *[b'\\', b' ', b'\\x41', b'\\c', b'a'] * 20,
]


def test_any_name_is_spelt_harmlessly_and_can_be_read_back():
    rng = random.Random(0)
    names = [
        b''.join(rng.choices(PIECES, k=rng.randint(1, 12)))
        for _ in range(2000)
    ]
    spelt = [file_names.spell(name) for name in names]
    assert all(text.isprintable() and text == text.strip() for text in spelt)
    command = ['bash', '-c', r'printf "%b\0" "$@"', '-']
    read = subprocess.check_output([*command, *map(str.encode, spelt)])
    assert read.split(b'\0')[:-1] == names


def test_an_ordinary_name_is_left_alone():
    assert file_names.spell('/my café/文.txt'.encode()) == '/my café/文.txt'


@pytest.mark.parametrize(
    ('fields', 'name'),
    [
        ({'path': '/é'}, b'/\xc3\xa9'),
        ({'path': '/?', 'path_hex': '2fe9'}, b'/\xe9'),
        ({'path': '/a', 'path_hex': 'nonsense'}, b'/a'),
        ({'path': '/a', 'path_hex': None}, b'/a'),
        ({'path': ['/a']}, None),
        ({}, None),
    ],
)
def test_the_exact_name(fields, name):
    assert file_names.exact(fields) == name
