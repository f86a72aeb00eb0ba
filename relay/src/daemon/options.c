#include "daemon/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/util.h"

#define DEFAULT_INITIATOR "iqn.2026-12.org.openstack.storm:relay"
#define HELP_COLUMN 30
/* What getopt gives for the first row, clear of every character. */
#define FIRST_ROW 256

typedef int apply_fn(struct config *config, const char *value,
                     struct storm_error *error);

/* An option, or with no name a heading of --help. With no apply, it sets the
 * member at field: to its value if it takes one, or else to true. */
struct row {
    const char *name, *value, *help;
    apply_fn *apply;
    size_t field;
};

#define HEADING(text) NULL, NULL, text, NULL, 0
#define CALLS(function) function, 0
#define SETS(member) NULL, offsetof(struct config, member)

static int add_service(struct config *config, const char *value,
                       struct storm_error *error)
{
    if (config->service_count == STACK_MAX_STAGES)
        return storm_fail(error, EINVAL, "more than %d services",
                          STACK_MAX_STAGES);
    config->services[config->service_count++] = value;
    return 0;
}

static int set_listen(struct config *config, const char *value,
                      struct storm_error *error)
{
    return portal_parse(&config->listen, value, error) < 0
               ? fail_about(error, "--listen")
               : 0;
}

static int set_mode(struct config *config, const char *value,
                    struct storm_error *error)
{
    config->is_passive = !strcmp(value, "passive");
    if (!config->is_passive && strcmp(value, "active"))
        return storm_fail(error, EINVAL, "unknown --mode \"%s\"", value);
    return 0;
}

static int set_timeout(struct config *config, const char *value,
                       struct storm_error *error)
{
    if (parse_number(value, 1, 86400, &config->backend_timeout) < 0)
        return storm_fail(error, EINVAL,
                          "--backend-timeout must be 1 to 86400 seconds");
    return 0;
}

static int set_digests(struct config *config, const char *value,
                       struct storm_error *error)
{
    int index = list_index("header,data,both,none", ',', value);

    if (index < 0)
        return storm_fail(
            error, EINVAL,
            "--backend-digests must be none, header, data or both");
    config->backend_digests = DIGESTS_HEADER + index;
    return 0;
}

static int allow_redirect(struct config *config, const char *value,
                          struct storm_error *error)
{
    return networks_add(&config->redirects, value, error) < 0
               ? fail_about(error, "--allow-redirect")
               : 0;
}

static int set_resume_at(struct config *config, const char *value,
                         struct storm_error *error)
{
    if (parse_offset(value, &config->resume_at) < 0)
        return storm_fail(error, EINVAL,
                          "--resume-at must be a number of bytes");
    return 0;
}

static int set_action(struct config *config, enum action action,
                      struct storm_error *error)
{
    if (config_copies(config) || config->action == ACTION_CHOOSE ||
        (config->action != ACTION_SERVE && config->action != action))
        return storm_fail(error, EINVAL,
                          "give only one of --format, --check, --erase, "
                          "--import, --export and --choose");
    config->action = action;
    return 0;
}

static int set_format(struct config *config, const char *value,
                      struct storm_error *error)
{
    return set_action(config, ACTION_FORMAT, error);
}

static int set_check(struct config *config, const char *value,
                     struct storm_error *error)
{
    return set_action(config, ACTION_CHECK, error);
}

static int set_erase(struct config *config, const char *value,
                     struct storm_error *error)
{
    return set_action(config, ACTION_ERASE, error);
}

static int set_import(struct config *config, const char *value,
                      struct storm_error *error)
{
    if (url_parse(&config->plain, value, error) < 0)
        return fail_about(error, "--import");
    return set_action(config, ACTION_IMPORT, error);
}

static int set_export(struct config *config, const char *value,
                      struct storm_error *error)
{
    if (url_parse(&config->plain, value, error) < 0)
        return fail_about(error, "--export");
    return set_action(config, ACTION_EXPORT, error);
}

static int set_choose(struct config *config, const char *value,
                      struct storm_error *error)
{
    config->choice = value;
    return set_action(config, ACTION_CHOOSE, error);
}

static int show_version(struct config *config, const char *value,
                        struct storm_error *error)
{
    printf("storm-relay, service interface %d\n", STORM_ABI_MAJOR);
    exit(0);
}

static apply_fn show_help;

static const struct row rows[] = {
    {HEADING("Exports an iSCSI volume again, through a stack of storage "
             "services.\n")},
    {"service", "NAME[,KEY=VALUE]...",
     "add a service, nearest the initiator first", CALLS(add_service)},
    {"insight-memory", "SIZE", "for insight's view, even unasked (256M)",
     SETS(insight_memory)},
    {"mode", "active|passive", "end sessions (the default), or pass them on",
     CALLS(set_mode)},
    {"control", "SOCKET", "answer control commands on this socket",
     SETS(control)},
    {"await-start", NULL, "wait for secrets on the control socket",
     SETS(await_start)},
    {"events", "FILE", "append events to this file, as JSON Lines",
     SETS(events)},

    {HEADING("Towards initiators:")},
    {"listen", "HOST:PORT", "where to serve (127.0.0.1:3260)",
     CALLS(set_listen)},
    {"accounts-file", "FILE", "require CHAP; a NAME SECRET on each line",
     SETS(accounts_file)},
    {"target-account-file", "FILE", "the relay's NAME SECRET, for mutual CHAP",
     SETS(target_account_file)},
    {"reservations-file", "FILE", "keep reservations here across restarts",
     SETS(reservations_file)},
    {"serial", "TEXT", "the serial number to export", SETS(serial)},

    {HEADING("Towards storage:")},
    {"initiator-name", "IQN", "the name to log in with", SETS(initiator_name)},
    {"backend-secret-file", "FILE", "the CHAP secret of the URL's USER",
     SETS(backend_secret_file)},
    {"backend-account-file", "FILE", "the NAME SECRET that storage must prove",
     SETS(backend_account_file)},
    {"leg-secrets-file", "FILE",
     "a USER SECRET for each leg that a service adds", SETS(leg_secrets_file)},
    {"backend-digests", "WHICH", "insist on none, header, data or both",
     CALLS(set_digests)},
    {"allow-redirect", "ADDRESS[/PREFIX]", "let storage send a login there",
     CALLS(allow_redirect)},
    {"backend-timeout", "SECONDS", "how long to hold I/O for storage (120)",
     CALLS(set_timeout)},
    {"sole-lun", NULL, "refuse a target that shows other disks",
     SETS(sole_lun)},

    {HEADING("Instead of serving:")},
    {"format", NULL, "lay down the services' format on a blank volume",
     CALLS(set_format)},
    {"force", NULL, "with --format: on one that is not blank", SETS(force)},
    {"check", NULL, "see that the services open the volume", CALLS(set_check)},
    {"erase", NULL, "destroy the services' format, and so the data",
     CALLS(set_erase)},
    {"import", "URL", "copy a plain volume in through the services",
     CALLS(set_import)},
    {"export", "URL", "copy the data out over a plain volume",
     CALLS(set_export)},
    {"resume-at", "BYTES", "go on with a copy from a checkpoint",
     CALLS(set_resume_at)},
    {"plain-secret-file", "FILE", "the CHAP secret of the plain volume's USER",
     SETS(plain_secret_file)},
    {"choose", "NAME", "declare this copy current, and the others stale",
     CALLS(set_choose)},
    {"dry-run", NULL, "check the services' options, and touch nothing",
     SETS(dry_run)},
    {"describe", "PLUGIN", "show what a plugin declares, as JSON; takes no URL",
     SETS(describe)},
    {"version", NULL, "show the version of the service interface",
     CALLS(show_version)},
    {"help", NULL, "show this", CALLS(show_help)},

    {HEADING("Services:\n"
             "  encrypt,key-file=PATH[,discard=on][,sector-size=4096]\n"
             "  monitor[,watch=GLOB]...[,alert=GLOB]...[,rules=FILE]\n"
             "         [,ransomware=off|alert|hold][,state=FILE]\n"
             "  replicate[,replica=URL[#NAME]]...[,name=NAME]\n"
             "           ,state=FILE|witness=URL[#NAME]...[,timeout=SECONDS]\n"
             "           [,rebuild-rate=SIZE][,only=GLOB]...[,retire=NAME]...\n"
             "  disperse,member=URL[#NAME]...[,name=NAME][,parity=N]\n"
             "          [,size=SIZE][,version=NAME]\n"
             "  dedup[,size=SIZE][,index-memory=SIZE][,version=NAME]\n"
             "  insight[,source=view|off][,tap=SOCKET][,class=N:GLOB]...\n"
             "  cache,file=PATH[,size=SIZE][,policy=insight|lru]\n"
             "       [,prefetch=SIZE][,write=back,log=URL]\n"
             "  ./PLUGIN.so[,KEY=VALUE]...")},
};

static int show_help(struct config *config, const char *value,
                     struct storm_error *error)
{
    puts("usage: storm-relay [OPTION]... iscsi://[USER@]HOST[:PORT]/IQN/LUN");
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        if (!row->name) {
            printf("\n%s\n", row->help);
            continue;
        }

        int width = printf("  --%s %s", row->name, row->value ?: "");
        printf("%*s  %s\n", MAX(HELP_COLUMN - width, 0), "", row->help);
    }
    exit(0);
}

static int apply(struct config *config, const struct row *row,
                 const char *value, struct storm_error *error)
{
    void *member = (char *)config + row->field;

    if (row->apply)
        return row->apply(config, value, error);
    if (row->value)
        *(const char **)member = value;
    else
        *(bool *)member = true;
    return 0;
}

/* result is what getopt made of word. */
static int take(struct config *config, int result, const char *word,
                struct storm_error *error)
{
    if (result >= FIRST_ROW)
        return apply(config, &rows[result - FIRST_ROW], optarg, error);
    if (result == 'h')
        return show_help(config, NULL, error);
    if (result == ':')
        return storm_fail(error, EINVAL, "%s needs a value", word);
    if (optopt && strncmp(word, "--", 2))
        return storm_fail(error, EINVAL, "unknown option -%c; see --help",
                          optopt);
    return storm_fail(error, EINVAL, "unknown option %.*s; see --help",
                      (int)strcspn(word, "="), word);
}

int options_parse(struct config *config, int argc, char **argv,
                  struct storm_error *error)
{
    struct option options[COUNT(rows) + 1] = {0}, *next = options;
    int result;

    for (size_t i = 0; i < COUNT(rows); i++)
        if (rows[i].name)
            *next++ = (struct option){
                .name = rows[i].name,
                .has_arg = rows[i].value ? required_argument : no_argument,
                .val = FIRST_ROW + i,
            };

    *config = (struct config){.initiator_name = DEFAULT_INITIATOR,
                              .backend_timeout = 120};
    portal_parse(&config->listen, "127.0.0.1", error);
    while ((result = getopt_long(argc, argv, ":h", options, NULL)) != -1)
        if (take(config, result, argv[optind - 1], error) < 0)
            return -error->code;
    if (config->describe)
        return optind == argc
                   ? 0
                   : storm_fail(error, EINVAL, "--describe takes no URL");
    if (argc - optind != 1)
        return storm_fail(error, EINVAL, "give one iscsi:// URL; see --help");
    if (url_parse(&config->backend, argv[optind], error) < 0)
        return -error->code;
    return config_settle(config, error);
}
