/* SPDX-License-Identifier: Apache-2.0 */
#include "ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util.h"

#define MAGIC "StLedgr2" /* The last character is the format's version. */

struct sector {
    char marker[16]; /* Lets a test look for plaintext where none should be. */
    uint64_t offset;
    uint64_t version;
    uint64_t noise[60];
};
_Static_assert(sizeof(struct sector) == LEDGER_SECTOR, "no padding");

static size_t size_for(uint64_t units)
{
    struct ledger *ledger;

    return sizeof(*ledger) + units * sizeof(ledger->versions[0]);
}

static struct ledger *map_file(const char *path, uint64_t units, bool *is_new)
{
    struct stat file;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);

    if (fd < 0 || fstat(fd, &file) < 0)
        err(EXIT_USAGE, "%s", path);
    *is_new = file.st_size == 0;
    size_t size = *is_new ? size_for(units) : (size_t)file.st_size;
    if (*is_new && ftruncate(fd, size) < 0)
        err(EXIT_USAGE, "%s", path);

    struct ledger *ledger =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED)
        err(EXIT_USAGE, "%s", path);
    close(fd);
    if (!*is_new && (size < sizeof(*ledger) ||
                     memcmp(ledger->magic, MAGIC, sizeof(ledger->magic)) != 0 ||
                     size != size_for(ledger->units)))
        errx(EXIT_USAGE, "%s is not a ledger of this version", path);
    return ledger;
}

struct ledger *ledger_open(const char *path, uint64_t unit_size, uint64_t units)
{
    bool is_new = true;
    struct ledger *ledger =
        path ? map_file(path, units, &is_new) : allocate(1, size_for(units));

    if (is_new) {
        /* Not the seed: what an earlier run left must not pass for ours. */
        ledger->salt = clock_ns(CLOCK_REALTIME);
        ledger->unit_size = unit_size;
        ledger->units = units;
        memcpy(ledger->magic, MAGIC, sizeof(ledger->magic));
    }
    return ledger;
}

static void compose(const struct ledger *ledger, struct sector *sector,
                    uint64_t offset, uint64_t version)
{
    uint64_t state = ledger->salt ^ offset;

    state = random_next(&state) ^ version;
    state = random_next(&state);
    memcpy(sector->marker, "storm-load data\n", sizeof(sector->marker));
    sector->offset = offset;
    sector->version = version;
    for (size_t i = 0; i < sizeof(sector->noise) / sizeof(uint64_t); i++)
        sector->noise[i] = random_next(&state);
}

void ledger_send(struct ledger *ledger, uint64_t unit, void *data)
{
    uint32_t version = ++ledger->versions[unit].sent;
    struct sector *sector = data;

    for (uint64_t at = 0; at < ledger->unit_size; at += LEDGER_SECTOR)
        compose(ledger, sector++, unit * ledger->unit_size + at, version);
}

void ledger_send_blank(struct ledger *ledger, uint64_t unit)
{
    ledger->versions[unit].blank = ++ledger->versions[unit].sent;
}

void ledger_acknowledge(struct ledger *ledger, uint64_t unit)
{
    ledger->versions[unit].acknowledged = ledger->versions[unit].sent;
}

bool ledger_knows(const struct ledger *ledger, uint64_t unit)
{
    return ledger->versions[unit].acknowledged != 0;
}

bool ledger_check(const struct ledger *ledger, uint64_t unit, const void *data)
{
    uint32_t oldest = ledger->versions[unit].acknowledged;
    uint32_t newest = ledger->versions[unit].sent;
    const struct sector *found = data;
    static const struct sector blank;
    struct sector genuine;

    for (uint64_t at = 0; at < ledger->unit_size;
         at += LEDGER_SECTOR, found++) {
        uint64_t offset = unit * ledger->unit_size + at;

        if (ledger->versions[unit].blank >= oldest &&
            memcmp(found, &blank, sizeof(blank)) == 0)
            continue;
        compose(ledger, &genuine, found->offset, found->version);
        if (memcmp(found, &genuine, sizeof(genuine)) != 0) {
            warnx("byte %" PRIu64 ": corrupt data", offset);
            return false;
        }
        if (found->offset != offset) {
            warnx("byte %" PRIu64 ": misplaced data, written to byte %" PRIu64,
                  offset, found->offset);
            return false;
        }
        if (found->version < oldest || found->version > newest) {
            warnx("byte %" PRIu64 ": lost write: found version %" PRIu64
                  ", but %" PRIu32 " was acknowledged",
                  offset, found->version, oldest);
            return false;
        }
    }
    return true;
}
