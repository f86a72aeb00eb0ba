"""Sphinx settings for the manual."""

import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).with_name('_ext')))

project = 'StorM'
author = 'The StorM developers'
copyright = author

extensions = [
    'api_reference',
    'cliff.sphinxext',
    'oslo_config.sphinxext',
    'oslo_policy.sphinxext',
]
autoprogram_cliff_application = 'openstack'
highlight_language = 'console'
