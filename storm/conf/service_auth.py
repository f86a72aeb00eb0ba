"""The ``[service_auth]`` section."""

from keystoneauth1 import loading
from oslo_config import cfg

GROUP = cfg.OptGroup(
    'service_auth',
    title="StorM's own OpenStack user",
    help='Middle-boxes and their networks belong to its project. It needs '
    'the roles ``service`` and ``admin``. Besides these options, the section '
    'takes those of its ``auth_type``, such as ``auth_url``, ``username``, '
    '``password`` and ``project_name``.',
)

OPTS: list[cfg.Opt] = [
    *loading.get_auth_common_conf_options(),
    *loading.get_session_conf_options(),
]

# A driver's call must end, and keystoneauth would wait for ever.
cfg.set_defaults(OPTS, timeout=30)


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
