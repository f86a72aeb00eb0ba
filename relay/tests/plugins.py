"""Compiling small plugins, as their authors would."""

import json
import os
import pathlib

import harness

SOURCES = pathlib.Path(__file__).parents[1]
INCLUDE = SOURCES / 'include'
FIRST_INTERFACE = SOURCES / 'tests/first-interface'
PASS = """
void pass(void *self, enum storm_op op, uint64_t offset, void *data,
          size_t length)
{
    %s;
}
"""


def example(name):
    return pathlib.Path(os.environ['STORM_RELAY_BUILD'], f'examples/{name}.so')


def compile_source(path, source, include=INCLUDE):
    harness.run(
        *('cc', '-shared', '-fPIC', '-I', include, '-o', path, '-xc', '-'),
        input=source,
    )
    return path


def build(path, fields, code=PASS % '', include=INCLUDE):
    """Build a plugin whose ``storm_plugin`` has these *fields*."""
    source = f"""
        #include <stdio.h>
        #include <storm/service.h>
        {code}
        const struct storm_service storm_plugin = {{{fields}}};
    """
    return compile_source(path, source, include)


def describe(path):
    [line] = harness.run_relay('--describe', path).stdout.splitlines()
    return json.loads(line)
