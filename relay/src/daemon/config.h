/* What the relay has been asked to do. */
#pragma once

#include "core/stack.h"
#include "initiator/networks.h"
#include "iscsi/params.h"
#include "iscsi/url.h"

enum action {
    ACTION_SERVE,
    ACTION_FORMAT,
    ACTION_CHECK,
    ACTION_ERASE,
    ACTION_IMPORT,
    ACTION_EXPORT,
    ACTION_CHOOSE,
};

struct config {
    enum action action;
    bool
        is_passive; /* Only ever to serve: an action is the same in any mode. */
    bool force, await_start, sole_lun;
    bool dry_run; /* Stop once the services have been created. */
    struct url backend;
    struct url plain; /* The other end of an import or export. */
    uint64_t resume_at;
    struct portal listen;
    const char *services[STACK_MAX_STAGES];
    size_t service_count;
    const char *initiator_name;
    uint32_t backend_timeout;
    enum digests backend_digests;
    struct networks redirects;

    /* Each may be NULL. */
    const char *describe, *control, *events, *serial, *choice, *insight_memory;
    const char *backend_secret_file, *plain_secret_file;
    const char *backend_account_file, *leg_secrets_file;
    const char *accounts_file, *target_account_file, *reservations_file;
};

/* Whether the action is an import or an export. */
bool config_copies(const struct config *config);

/* What services are told of all this. */
struct storm_run config_run(const struct config *config);

/* Once every option is in: sees that they go together. */
int config_settle(struct config *config, struct storm_error *error);
