"""Who may do what with a project's settings and quotas."""

from storm.policies import base

SHOW_SETTINGS = 'storm:project:show_settings'
UPDATE_SETTINGS = 'storm:project:update_settings'
SHOW_QUOTAS = 'storm:project:show_quotas'
UPDATE_QUOTAS = 'storm:project:update_quotas'
DELETE_QUOTAS = 'storm:project:delete_quotas'

RULES = [
    base.rule(
        SHOW_SETTINGS,
        base.READER_OR_SERVICE,
        "Show a project's settings.",
        'GET /v1/projects/{id}/settings',
    ),
    base.rule(
        UPDATE_SETTINGS,
        base.MEMBER,
        "Change a project's settings.",
        'PATCH /v1/projects/{id}/settings',
    ),
    base.rule(
        SHOW_QUOTAS,
        base.READER,
        "Show a project's limits and usage.",
        'GET /v1/projects/{id}/quotas',
    ),
    base.rule(
        UPDATE_QUOTAS,
        base.ADMIN,
        "Set a project's limits.",
        'PUT /v1/projects/{id}/quotas',
    ),
    base.rule(
        DELETE_QUOTAS,
        base.ADMIN,
        'Give a project the default limits.',
        'DELETE /v1/projects/{id}/quotas',
    ),
]
