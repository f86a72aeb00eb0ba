"""The personas on which every default is built."""

from oslo_policy import policy

ADMIN = 'rule:admin'
SERVICE = 'rule:admin or rule:service'
READER = 'rule:admin or rule:project_reader'
MEMBER = 'rule:admin or rule:project_member'
READER_OR_SERVICE = f'{READER} or rule:service'
MEMBER_OR_SERVICE = f'{MEMBER} or rule:service'

ALL_PROJECTS = 'storm:all_projects'
INFRASTRUCTURE = 'storm:infrastructure'

RULES = [
    policy.RuleDefault('admin', 'role:admin', "The cloud's operator."),
    policy.RuleDefault(
        'service', 'role:service', 'Another service, such as Cinder.'
    ),
    policy.RuleDefault(
        'through_service',
        'service_roles:service',
        'Another service that sends its token beside that of a user.',
    ),
    policy.RuleDefault(
        'project_member',
        'role:member and project_id:%(project_id)s',
        "May change a project's resources.",
    ),
    policy.RuleDefault(
        'project_reader',
        '(role:reader or role:member) and project_id:%(project_id)s',
        "May see a project's resources.",
    ),
    policy.RuleDefault(
        ALL_PROJECTS, SERVICE, 'List the resources of every project.'
    ),
    policy.RuleDefault(
        INFRASTRUCTURE,
        SERVICE,
        "See the fields that name the cloud's own hosts and addresses.",
    ),
]


def rule(
    name: str, check: str, description: str, *operations: str
) -> policy.RuleDefault:
    return policy.DocumentedRuleDefault(
        name,
        check,
        description,
        [{'method': m, 'path': p} for m, p in map(str.split, operations)],
        scope_types=['project'],
    )
