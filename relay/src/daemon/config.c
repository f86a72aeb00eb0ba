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
    "  --sole-lun                  refuse a target that shows other disks\n"
    "  --await-start               wait for secrets on the control socket\n"
    "\n"
    "Instead of serving:\n"
    "  --format [--force]          lay down the services' format on a blank "
    "volume\n"
    "  --check                     see that the services open the volume\n"
    "  --erase                     destroy the services' format, and so the "
    "data\n"
    "  --import URL                copy a plain volume in through the "
    "services\n"
    "  --export URL                copy the data out over a plain volume\n"
    "    --resume-at BYTES         go on from a checkpoint\n"
    "    --plain-secret-file FILE  the CHAP secret of that URL's USER\n"
    "  --dry-run                   check the services' options, and touch "
    "nothing\n"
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
    {"dry-run", no_argument, NULL, 'd'},
    {"erase", no_argument, NULL, 'E'},
    {"events", required_argument, NULL, 'e'},
    {"export", required_argument, NULL, 'X'},
    {"force", no_argument, NULL, 'f'},
    {"format", no_argument, NULL, 'F'},
    {"help", no_argument, NULL, 'h'},
    {"import", required_argument, NULL, 'I'},
    {"initiator-name", required_argument, NULL, 'i'},
    {"listen", required_argument, NULL, 'l'},
    {"mode", required_argument, NULL, 'm'},
    {"plain-secret-file", required_argument, NULL, 'p'},
    {"resume-at", required_argument, NULL, 'r'},
    {"serial", required_argument, NULL, 'n'},
    {"service", required_argument, NULL, 's'},
    {"sole-lun", no_argument, NULL, 'o'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

bool config_copies(const struct config *config)
{
    return config->action == ACTION_IMPORT || config->action == ACTION_EXPORT;
}

static int set_action(struct config *config, enum action action,
                      struct storm_error *error)
{
    if (config_copies(config) ||
        (config->action != ACTION_SERVE && config->action != action))
        return storm_fail(error, EINVAL,
                          "give only one of --format, --check, --erase, "
                          "--import and --export");
    config->action = action;
    return 0;
}

static int set_copy(struct config *config, enum action action, const char *url,
                    struct storm_error *error)
{
    if (url_parse(&config->plain, url, error) < 0)
        return fail_about(error,
                          action == ACTION_IMPORT ? "--import" : "--export");
    return set_action(config, action, error);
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
    case 'd':
        config->dry_run = true;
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
    case 'o':
        config->sole_lun = true;
        return 0;
    case 'p':
        config->plain_secret_file = value;
        return 0;
    case 'r':
        if (parse_offset(value, &config->resume_at) < 0)
            return storm_fail(error, EINVAL,
                              "--resume-at must be a number of bytes");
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
    case 'I':
        return set_copy(config, ACTION_IMPORT, value, error);
    case 'X':
        return set_copy(config, ACTION_EXPORT, value, error);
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
    if (config->dry_run) {
        /* A serving relay with the same command line has these in use. */
        config->events = NULL;
        if (!config->await_start)
            config->control = NULL;
    }
    return check(config, error);
}
