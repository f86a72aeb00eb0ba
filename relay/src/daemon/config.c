#include "daemon/config.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "scsi/lun.h"

#define DEFAULT_INITIATOR "iqn.2026-12.org.openstack.storm:relay"
#define SERIAL_CHARACTERS                                                      \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-"

static const char usage[] =
    "usage: storm-relay [OPTION]... iscsi://[USER@]HOST[:PORT]/IQN/LUN\n"
    "\n"
    "Exports an iSCSI volume again, through a stack of storage services.\n"
    "\n"
    "  --service NAME[,KEY=VALUE]...  add a service, nearest the initiator "
    "first\n"
    "  --listen HOST:PORT          where to serve (127.0.0.1:3260)\n"
    "  --mode active               be a target and an initiator (the default)\n"
    "  --control SOCKET            answer control commands on this socket\n"
    "  --events FILE               append events to this file, as JSON Lines\n"
    "  --accounts-file FILE        require CHAP; a NAME SECRET on each line\n"
    "  --backend-secret-file FILE  the CHAP secret of the URL's USER\n"
    "  --backend-timeout SECONDS   how long to hold I/O for storage (120)\n"
    "  --initiator-name IQN        the name to log in to storage with\n"
    "  --serial TEXT               the serial number to export\n"
    "  --await-start               wait for secrets on the control socket\n"
    "\n"
    "Instead of serving:\n"
    "  --format [--force]          lay down the services' format on a blank "
    "volume\n"
    "  --check                     see that the services open the volume\n"
    "  --erase                     destroy the services' format, and so the "
    "data\n"
    "  --help, --version\n"
    "\n"
    "Services:\n"
    "  encrypt,key-file=PATH[,discard=on][,sector-size=4096]\n"
    "  ./PLUGIN.so[,KEY=VALUE]...\n";

static const struct option options[] = {
    {"accounts-file", required_argument, NULL, 'a'},
    {"await-start", no_argument, NULL, 'w'},
    {"backend-secret-file", required_argument, NULL, 'b'},
    {"backend-timeout", required_argument, NULL, 't'},
    {"check", no_argument, NULL, 'C'},
    {"control", required_argument, NULL, 'c'},
    {"erase", no_argument, NULL, 'E'},
    {"events", required_argument, NULL, 'e'},
    {"force", no_argument, NULL, 'f'},
    {"format", no_argument, NULL, 'F'},
    {"help", no_argument, NULL, 'h'},
    {"initiator-name", required_argument, NULL, 'i'},
    {"listen", required_argument, NULL, 'l'},
    {"mode", required_argument, NULL, 'm'},
    {"serial", required_argument, NULL, 'n'},
    {"service", required_argument, NULL, 's'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static int set_action(struct config *config, enum action action,
                      struct storm_error *error)
{
    if (config->action != ACTION_SERVE && config->action != action)
        return storm_fail(error, EINVAL,
                          "give only one of --format, --check and --erase");
    config->action = action;
    return 0;
}

static int check_mode(const char *mode, struct storm_error *error)
{
    if (!strcmp(mode, "passive"))
        return storm_fail(error, EINVAL,
                          "--mode passive is not supported; use active");
    if (strcmp(mode, "active"))
        return storm_fail(error, EINVAL, "unknown --mode \"%s\"", mode);
    return 0;
}

static int apply(struct config *config, int option, const char *value,
                 struct storm_error *error)
{
    switch (option) {
    case 'a':
        config->accounts_file = value;
        return 0;
    case 'b':
        config->backend_secret_file = value;
        return 0;
    case 'c':
        config->control = value;
        return 0;
    case 'e':
        config->events = value;
        return 0;
    case 'f':
        config->force = true;
        return 0;
    case 'i':
        config->initiator_name = value;
        return 0;
    case 'l':
        return portal_parse(&config->listen, value, error) < 0
                   ? fail_about(error, "--listen")
                   : 0;
    case 'm':
        return check_mode(value, error);
    case 'n':
        config->serial = value;
        return 0;
    case 's':
        if (config->service_count == STACK_MAX_STAGES)
            return storm_fail(error, EINVAL, "more than %d services",
                              STACK_MAX_STAGES);
        config->services[config->service_count++] = value;
        return 0;
    case 't':
        if (parse_number(value, 1, 86400, &config->backend_timeout) < 0)
            return storm_fail(error, EINVAL,
                              "--backend-timeout must be 1 to 86400 seconds");
        return 0;
    case 'w':
        config->await_start = true;
        return 0;
    case 'C':
        return set_action(config, ACTION_CHECK, error);
    case 'E':
        return set_action(config, ACTION_ERASE, error);
    case 'F':
        return set_action(config, ACTION_FORMAT, error);
    case 'V':
        printf("storm-relay, service interface %d\n", STORM_ABI_MAJOR);
        exit(0);
    default:
        fputs(usage, stdout);
        exit(0);
    }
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

int config_parse(struct config *config, int argc, char **argv,
                 struct storm_error *error)
{
    int option;

    *config = (struct config){.initiator_name = DEFAULT_INITIATOR,
                              .backend_timeout = 120};
    portal_parse(&config->listen, "127.0.0.1", error);
    while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
        const char *word = argv[optind - 1];

        if (option == ':')
            return storm_fail(error, EINVAL, "%s needs a value", word);
        if (option == '?' && optopt && strncmp(word, "--", 2))
            return storm_fail(error, EINVAL, "unknown option -%c; see --help",
                              optopt);
        if (option == '?')
            return storm_fail(error, EINVAL, "unknown option %.*s; see --help",
                              (int)strcspn(word, "="), word);
        if (apply(config, option, optarg, error) < 0)
            return -error->code;
    }
    if (argc - optind != 1)
        return storm_fail(error, EINVAL, "give one iscsi:// URL; see --help");
    if (url_parse(&config->backend, argv[optind], error) < 0)
        return -error->code;
    return check(config, error);
}
