/* SPDX-License-Identifier: Apache-2.0 */
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ledger.h"
#include "util.h"

#define MAX_SIZE (16 << 20)
#define MAX_DEPTH 1024
#define MAX_SECONDS 86400

static const char usage[] =
    "usage: storm-load [OPTION]... URL\n"
    "Put a random load on a volume, OVERWRITING it, and report in JSON.\n"
    "URL is iscsi://[USER%SECRET@]HOST[:PORT]/IQN/LUN, nbd://HOST:PORT/NAME\n"
    "or the absolute path of a block device, which is opened with O_DIRECT.\n"
    "\n"
    "  --size MIN[:MAX]  bytes in a command, a multiple of MIN (4k)\n"
    "  --depth N         commands in flight (1)\n"
    "  --rate N          at most N commands a second, in bursts of --depth\n"
    "  --read PERCENT    share of reads among reads and writes (50)\n"
    "  --flush PERCENT   share of flushes among all commands (0)\n"
    "  --zero PERCENT    share of writes that are WRITE SAME of zeroes (0)\n"
    "  --discard PERCENT share of writes that are discards (0); to --verify,\n"
    "                    the volume must read as zeroes after those\n"
    "  --fua             set FUA on every write\n"
    "  --sequential      go through the volume in order, and start again\n"
    "  --unique          never write the same 4 KiB twice, in any run\n"
    "  --start SIZE      leave alone this much at the start of the volume (0)\n"
    "  --span SIZE       use only this much, from there on\n"
    "  --seconds N       duration (5); SIGTERM or SIGINT ends it early\n"
    "  --seed N          chooses the access pattern (1)\n"
    "  --verify          check all reads, read each write back before it is\n"
    "                    overwritten, and read everything back at the end\n"
    "  --ledger FILE     --verify, and keep the record for later runs; with\n"
    "                    --seconds 0, only check what earlier runs wrote\n"
    "  --reconnect       log in again when the connection breaks\n"
    "  --patience N      fail after N seconds without progress (60)\n"
    "  --progress        also print a report ten times a second\n"
    "  --initiator-name IQN, --header-digest\n"
    "\n"
    "Exit status: 0 all is well; 1 wrong data, an I/O error or no connection;\n"
    "2 bad usage.\n";

static const struct option known[] = {
    {"size", required_argument, NULL, 's'},
    {"depth", required_argument, NULL, 'd'},
    {"rate", required_argument, NULL, 'a'},
    {"read", required_argument, NULL, 'r'},
    {"flush", required_argument, NULL, 'f'},
    {"zero", required_argument, NULL, 'z'},
    {"discard", required_argument, NULL, 'D'},
    {"fua", no_argument, NULL, 'F'},
    {"sequential", no_argument, NULL, 'Q'},
    {"unique", no_argument, NULL, 'u'},
    {"start", required_argument, NULL, 'o'},
    {"span", required_argument, NULL, 'S'},
    {"seconds", required_argument, NULL, 't'},
    {"seed", required_argument, NULL, 'e'},
    {"verify", no_argument, NULL, 'v'},
    {"ledger", required_argument, NULL, 'l'},
    {"reconnect", no_argument, NULL, 'R'},
    {"patience", required_argument, NULL, 'p'},
    {"progress", no_argument, NULL, 'P'},
    {"initiator-name", required_argument, NULL, 'i'},
    {"header-digest", no_argument, NULL, 'H'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* A whole number, which may end in k, m or g for a power of 1024. */
static uint64_t number(const char *name, const char *text, uint64_t min,
                       uint64_t max)
{
    static const char suffixes[] = "kmg";
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    const char *suffix = *end ? strchr(suffixes, tolower(*end)) : NULL;
    unsigned shift = suffix ? 10 * (suffix - suffixes + 1) : 0;

    if (!isdigit(*text) || end[suffix != NULL] || value > max >> shift ||
        value << shift < min)
        errx(EXIT_USAGE, "--%s must be from %" PRIu64 " to %" PRIu64, name, min,
             max);
    return value << shift;
}

static uint64_t duration(const char *name, const char *text)
{
    char *end;
    double seconds = strtod(text, &end);

    if (!isdigit(*text) || *end || seconds > MAX_SECONDS)
        errx(EXIT_USAGE, "--%s must be from 0 to %d", name, MAX_SECONDS);
    return seconds * SECOND;
}

static void parse_sizes(struct options *options, char *text)
{
    const char *min = strsep(&text, ":");

    options->min_size = number("size", min, LEDGER_SECTOR, MAX_SIZE);
    options->max_size =
        number("size", text ? text : min, options->min_size, MAX_SIZE);
}

struct options options_parse(int argc, char **argv)
{
    struct options options = {
        .endpoint.initiator_name = "iqn.2016-06.org.openstack.storm:load",
        .min_size = 4096,
        .max_size = 4096,
        .span = UINT64_MAX,
        .depth = 1,
        .read_percent = 50,
        .seed = 1,
        .duration = 5 * SECOND,
        .patience = 60 * SECOND,
    };
    int key;

    while ((key = getopt_long(argc, argv, "", known, NULL)) != -1) {
        switch (key) {
        case 's':
            parse_sizes(&options, optarg);
            break;
        case 'd':
            options.depth = number("depth", optarg, 1, MAX_DEPTH);
            break;
        case 'a':
            options.rate = number("rate", optarg, 1, SECOND);
            break;
        case 'r':
            options.read_percent = number("read", optarg, 0, 100);
            break;
        case 'f':
            options.flush_percent = number("flush", optarg, 0, 100);
            break;
        case 'z':
            options.zero_percent = number("zero", optarg, 0, 100);
            break;
        case 'D':
            options.discard_percent = number("discard", optarg, 0, 100);
            break;
        case 'F':
            options.fua = true;
            break;
        case 'Q':
            options.sequential = true;
            break;
        case 'u':
            options.unique = true;
            break;
        case 'o':
            options.start = number("start", optarg, 0, INT64_MAX);
            break;
        case 'S':
            options.span = number("span", optarg, 1, INT64_MAX);
            break;
        case 't':
            options.duration = duration("seconds", optarg);
            break;
        case 'e':
            options.seed = number("seed", optarg, 0, INT64_MAX);
            break;
        case 'l':
            options.ledger = optarg;
            /* fall through */
        case 'v':
            options.verify = true;
            break;
        case 'R':
            options.reconnect = true;
            break;
        case 'p':
            options.patience = duration("patience", optarg);
            break;
        case 'P':
            options.progress = true;
            break;
        case 'i':
            options.endpoint.initiator_name = optarg;
            break;
        case 'H':
            options.endpoint.header_digest = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            exit(EXIT_USAGE);
        }
    }
    if (optind != argc - 1)
        errx(EXIT_USAGE, "give one URL; see --help");
    if (options.sequential && options.verify)
        errx(EXIT_USAGE,
             "--verify chooses the order, so leave out --sequential");
    if (options.unique && options.verify)
        errx(EXIT_USAGE, "--verify chooses the data, so leave out --unique");
    if (options.zero_percent + options.discard_percent > 100)
        errx(EXIT_USAGE, "--zero and --discard come to more than 100");
    if (options.rate && options.rate < options.depth)
        errx(EXIT_USAGE, "--rate must be at least --depth");
    options.endpoint.url = argv[optind];
    return options;
}
