/* The commands of a session that the storage has yet to answer, by tag. */
#pragma once

#include "core/util.h"
#include "passive/policy.h"

#define LEDGER_BUCKETS 256
#define LEDGER_MAX_COMMANDS 4096

struct open_command {
    uint32_t tag, expected_length;
    uint64_t began_us;
    struct ruling ruling;
    /* After an abort no status need come, but data still may. So the command
     * stays until its tag is used again. */
    bool is_given_up;
    LIST_ENTRY(open_command) link;
};

/* A zeroed struct is empty. */
struct ledger {
    LIST_HEAD(, open_command) buckets[LEDGER_BUCKETS];
    unsigned count;
};

/* Each returns NULL for want of a command, or of a place for a new one. */
struct open_command *ledger_find(const struct ledger *ledger, uint32_t tag);
struct open_command *ledger_add(struct ledger *ledger, uint32_t tag,
                                struct storm_error *error);
void ledger_remove(struct ledger *ledger, struct open_command *command);

void ledger_give_up(struct ledger *ledger, uint32_t tag);
void ledger_give_up_all(struct ledger *ledger);
/* Whether no command is sure to be answered. */
bool ledger_is_settled(const struct ledger *ledger);
void ledger_free(struct ledger *ledger);
