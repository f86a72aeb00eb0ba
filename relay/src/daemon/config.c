#include "daemon/config.h"

#include <errno.h>
#include <string.h>

#include "scsi/lun.h"

#define SERIAL_CHARACTERS                                                      \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-"

bool config_copies(const struct config *config)
{
    return config->action == ACTION_IMPORT || config->action == ACTION_EXPORT;
}

struct storm_run config_run(const struct config *config)
{
    static const enum storm_purpose purposes[] = {
        [ACTION_SERVE] = STORM_TO_SERVE,   [ACTION_FORMAT] = STORM_TO_FORMAT,
        [ACTION_CHECK] = STORM_TO_READ,    [ACTION_ERASE] = STORM_TO_ERASE,
        [ACTION_IMPORT] = STORM_TO_SERVE,  [ACTION_EXPORT] = STORM_TO_READ,
        [ACTION_CHOOSE] = STORM_TO_CHOOSE,
    };

    return (struct storm_run){
        .purpose = purposes[config->action],
        .flags = (config->force ? STORM_FORCED : 0) |
                 (config->action == ACTION_CHECK ? STORM_CHECKING : 0) |
                 (config->action == ACTION_IMPORT ? STORM_IMPORTING : 0),
        .choice = config->choice,
        .patience_ms = config->backend_timeout * 1000,
    };
}

static int check(const struct config *config, struct storm_error *error)
{
    const char *serial = config->serial;

    if (config->force && config->action != ACTION_FORMAT)
        return storm_fail(error, EINVAL, "--force goes with --format");
    if (config->await_start && !config->control)
        return storm_fail(error, EINVAL, "--await-start needs --control");
    if (config->backend_secret_file && !*config->backend.user)
        return storm_fail(error, EINVAL,
                          "--backend-secret-file needs USER@ in the URL");
    if (config->target_account_file && !config->accounts_file &&
        !config->control)
        return storm_fail(error, EINVAL,
                          "--target-account-file needs --accounts-file; "
                          "without accounts, anyone may log in");
    if (config->resume_at && !config_copies(config))
        return storm_fail(error, EINVAL,
                          "--resume-at goes with --import or --export");
    if (config->plain_secret_file && !*config->plain.user)
        return storm_fail(error, EINVAL,
                          "--plain-secret-file needs USER@ in the URL of "
                          "--import or --export");
    if (!iscsi_name_is_valid(config->initiator_name))
        return storm_fail(error, EINVAL,
                          "--initiator-name must have 1 to %d characters, and "
                          "no spaces",
                          ISCSI_NAME_MAX);
    if (serial && (!*serial || strlen(serial) > LUN_SERIAL_MAX ||
                   serial[strspn(serial, SERIAL_CHARACTERS)]))
        return storm_fail(error, EINVAL,
                          "--serial must be 1 to %d letters, digits or ._:-",
                          LUN_SERIAL_MAX);
    return 0;
}

static int check_passive(const struct config *config, struct storm_error *error)
{
    const char *option = config->accounts_file         ? "accounts-file"
                         : config->target_account_file ? "target-account-file"
                         : config->reservations_file   ? "reservations-file"
                         : config->serial              ? "serial"
                                                       : NULL;

    if (option)
        return storm_fail(error, EINVAL,
                          "--%s is for active mode: in passive mode, "
                          "initiators deal with the storage itself",
                          option);
    return 0;
}

int config_settle(struct config *config, struct storm_error *error)
{
    if (config->dry_run) {
        /* A serving relay with the same command line has these in use. */
        config->events = NULL;
        if (!config->await_start)
            config->control = NULL;
    }
    if (config->action != ACTION_SERVE)
        config->is_passive = false;
    if (config->is_passive && check_passive(config, error) < 0)
        return -error->code;
    return check(config, error);
}
