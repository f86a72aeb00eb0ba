"""Sphinx settings for the manual."""

project = 'StorM'
author = 'The StorM developers'
copyright = author

extensions = [
    'cliff.sphinxext',
    'oslo_config.sphinxext',
    'oslo_policy.sphinxext',
]
autoprogram_cliff_application = 'openstack'
highlight_language = 'console'
