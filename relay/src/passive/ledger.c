#include "passive/ledger.h"

#include <errno.h>
#include <stdlib.h>

#include "core/loop.h"

/* Some initiators count in the tag's high bytes. */
static size_t bucket_of(uint32_t tag)
{
    return (tag ^ tag >> 8 ^ tag >> 16 ^ tag >> 24) % LEDGER_BUCKETS;
}

struct open_command *ledger_find(const struct ledger *ledger, uint32_t tag)
{
    struct open_command *command;

    LIST_FOREACH(command, &ledger->buckets[bucket_of(tag)], link)
        if (command->tag == tag)
            break;
    return command;
}

struct open_command *ledger_add(struct ledger *ledger, uint32_t tag,
                                struct storm_error *error)
{
    struct open_command *command = ledger_find(ledger, tag);

    if (command && !command->is_given_up) {
        storm_fail(error, EPROTO, "it used the tag of an open command");
        return NULL;
    }
    if (command)
        ledger_remove(ledger, command);
    if (ledger->count == LEDGER_MAX_COMMANDS) {
        storm_fail(error, ENOBUFS, "%d commands have had no answer",
                   LEDGER_MAX_COMMANDS);
        return NULL;
    }
    command = storm_allocate(sizeof *command);
    *command = (struct open_command){.tag = tag};
    LIST_INSERT_HEAD(&ledger->buckets[bucket_of(tag)], command, link);
    ledger->count++;
    loop_await_replies(+1);
    return command;
}

void ledger_remove(struct ledger *ledger, struct open_command *command)
{
    LIST_REMOVE(command, link);
    ledger->count--;
    if (!command->is_given_up)
        loop_await_replies(-1);
    free(command);
}

static void give_up(struct open_command *command)
{
    if (!command->is_given_up)
        loop_await_replies(-1);
    command->is_given_up = true;
}

void ledger_give_up(struct ledger *ledger, uint32_t tag)
{
    struct open_command *command = ledger_find(ledger, tag);

    if (command)
        give_up(command);
}

void ledger_give_up_all(struct ledger *ledger)
{
    struct open_command *command;

    for (size_t i = 0; i < LEDGER_BUCKETS; i++)
        LIST_FOREACH(command, &ledger->buckets[i], link)
            give_up(command);
}

bool ledger_is_settled(const struct ledger *ledger)
{
    const struct open_command *command;

    for (size_t i = 0; i < LEDGER_BUCKETS; i++)
        LIST_FOREACH(command, &ledger->buckets[i], link)
            if (!command->is_given_up)
                return false;
    return true;
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < LEDGER_BUCKETS; i++)
        while (!LIST_EMPTY(&ledger->buckets[i]))
            ledger_remove(ledger, LIST_FIRST(&ledger->buckets[i]));
}
