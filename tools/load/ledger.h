/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What each unit of the volume must hold.
 *
 * Every write of a unit has a new version, and its bytes follow from the
 * ledger's salt, the position and that version. A unit may hold any version
 * from the last that was acknowledged to the last that was sent, sector by
 * sector. Anything else is a lost write, a misplaced one, or corruption. A zero
 * or a discard is a version too, whose bytes are zeroes.
 */
#ifndef LOAD_LEDGER_H
#define LOAD_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

#define LEDGER_SECTOR 512

struct ledger {
    char magic[8];
    uint64_t salt;
    uint64_t unit_size;
    uint64_t units;
    struct {
        uint32_t sent, acknowledged;
        uint32_t blank; /* The last version that is zeroes, or 0. */
    } versions[];
};

/*
 * Maps the file, which is created if need be, so that the record survives
 * even SIGKILL. An existing ledger keeps its own shape. With a NULL path the
 * ledger lasts for this run only.
 */
struct ledger *ledger_open(const char *path, uint64_t unit_size,
                           uint64_t units);

/* Fills data with the unit's next version, and records it as sent. */
void ledger_send(struct ledger *ledger, uint64_t unit, void *data);
/* Likewise for a zero or a discard. */
void ledger_send_blank(struct ledger *ledger, uint64_t unit);
void ledger_acknowledge(struct ledger *ledger, uint64_t unit);

/* Until a write is acknowledged, a unit may hold anything. */
bool ledger_knows(const struct ledger *ledger, uint64_t unit);

/* Judges what was read from a known unit, and reports what is wrong. */
bool ledger_check(const struct ledger *ledger, uint64_t unit, const void *data);

#endif
