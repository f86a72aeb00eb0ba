#include "scsi/persistent.h"

#include <stdlib.h>
#include <string.h>

#include "core/event.h"
#include "scsi/progress.h"

#define LIST_SIZE 24
#define LIST_FLAGS 20
#define FLAG_PERSIST 0x01
#define FLAG_NAMES_PORTS 0x08

struct change {
    struct scsi_command *command;
    enum persistent_action action;
    unsigned type; /* With the scope, which must be 0, in the high bits. */
    uint64_t key, action_key;
    struct port port;
    struct registry next;
    struct storm_error error;
};

/* ---- The rules ---- */

static struct registration *own_entry(struct change *change)
{
    return registry_find(&change->next, &change->port);
}

static void set_reservation(struct registry *registry,
                            enum reservation_type type,
                            const struct registration *holder)
{
    registry->type = type;
    for (size_t i = 0; i < registry->count; i++)
        registry->entries[i].is_sole_holder =
            &registry->entries[i] == holder && !type_is_held_by_all(type);
}

/* A reservation goes with the last of its holders. */
static void remove_entry(struct registry *registry, struct registration *entry)
{
    const struct registration *last = &registry->entries[--registry->count];

    if (entry->is_sole_holder || registry->count == 0)
        registry->type = NOT_RESERVED;
    memmove(entry, entry + 1, (last - entry) * sizeof *entry);
}

static uint32_t register_key(struct change *change)
{
    struct registry *registry = &change->next;
    struct registration *own = own_entry(change);

    if (change->action == PERSISTENT_REGISTER &&
        change->key != (own ? own->key : 0))
        return OUTCOME_CONFLICT;
    if (own && change->action_key) {
        own->key = change->action_key;
    } else if (own) {
        remove_entry(registry, own);
    } else if (!change->action_key) {
        return SENSE_NONE;
    } else if (registry->count == REGISTRY_MAX) {
        return SENSE_TOO_MANY_REGISTRATIONS;
    } else {
        registry->entries[registry->count++] = (struct registration){
            .key = change->action_key, .port = change->port};
    }
    registry->persists = change->command->data[LIST_FLAGS] & FLAG_PERSIST;
    return SENSE_NONE;
}

static uint32_t reserve(struct change *change)
{
    struct registry *registry = &change->next;

    if (!type_is_valid(change->type))
        return SENSE_INVALID_FIELD;
    if (registry->type == NOT_RESERVED)
        set_reservation(registry, change->type, own_entry(change));
    return registry_is_held_by(registry, own_entry(change)) &&
                   registry->type == change->type
               ? SENSE_NONE
               : OUTCOME_CONFLICT;
}

static uint32_t release(struct change *change)
{
    if (!registry_is_held_by(&change->next, own_entry(change)))
        return SENSE_NONE;
    if (change->type != change->next.type)
        return SENSE_INVALID_RELEASE;
    set_reservation(&change->next, NOT_RESERVED, NULL);
    return SENSE_NONE;
}

/* The action's key names whom to remove. If that is the holder, the sender
 * takes its place. 0 names all the holders of a reservation held by all. */
static uint32_t preempt(struct change *change)
{
    struct registry *registry = &change->next;
    const struct registration *holder = registry_sole_holder(registry);
    uint64_t victim = change->action_key;
    bool takes_over = holder ? victim == holder->key
                             : !victim && type_is_held_by_all(registry->type);
    size_t before = registry->count;

    if (!victim && !takes_over)
        return SENSE_INVALID_PARAMETER;
    if (takes_over && !type_is_valid(change->type))
        return SENSE_INVALID_FIELD;
    for (size_t i = before; i-- > 0;) {
        struct registration *entry = &registry->entries[i];

        if ((!victim || entry->key == victim) &&
            !(takes_over && entry == own_entry(change)))
            remove_entry(registry, entry);
    }
    if (takes_over)
        set_reservation(registry, change->type, own_entry(change));
    return takes_over || registry->count < before ? SENSE_NONE
                                                  : OUTCOME_CONFLICT;
}

static bool registers(enum persistent_action action)
{
    return action == PERSISTENT_REGISTER ||
           action == PERSISTENT_REGISTER_ANY_KEY;
}

static bool preempts(enum persistent_action action)
{
    return action == PERSISTENT_PREEMPT ||
           action == PERSISTENT_PREEMPT_AND_ABORT;
}

static uint32_t apply(struct change *change)
{
    const struct registration *own = own_entry(change);

    if (change->action != PERSISTENT_RESERVE &&
        change->action != PERSISTENT_RELEASE)
        change->next.generation++;
    if (registers(change->action))
        return register_key(change);
    if (!own || own->key != change->key)
        return OUTCOME_CONFLICT;
    switch (change->action) {
    case PERSISTENT_RESERVE:
        return reserve(change);
    case PERSISTENT_RELEASE:
        return release(change);
    case PERSISTENT_CLEAR:
        change->next.count = 0;
        change->next.type = NOT_RESERVED;
        return SENSE_NONE;
    default:
        return preempt(change);
    }
}

/* ---- Taking effect ---- */

/* Tells another port, which was registered, what it has lost. */
static void notify(const struct change *change, struct nexus *nexus,
                   enum reservation_type old_type)
{
    if (nexus->registration) {
        if (old_type != change->next.type &&
            (type_admits_registrants(old_type) || preempts(change->action)))
            nexus_raise_attention(nexus, SENSE_RESERVATIONS_RELEASED);
    } else if (change->action == PERSISTENT_CLEAR) {
        nexus_raise_attention(nexus, SENSE_RESERVATIONS_PREEMPTED);
    } else {
        nexus_raise_attention(nexus, SENSE_REGISTRATIONS_PREEMPTED);
        if (change->action == PERSISTENT_PREEMPT_AND_ABORT)
            nexus->abort_commands(nexus);
    }
}

static void commit(struct change *change)
{
    struct lun *lun = change->command->lun;
    enum reservation_type old_type = lun->registry.type;
    struct nexus *nexus;

    lun->registry = change->next;
    TAILQ_FOREACH(nexus, &lun->nexuses, link) {
        bool was_registered = nexus->registration;

        nexus->registration = registry_find(&lun->registry, &nexus->port);
        if (was_registered &&
            memcmp(&nexus->port, &change->port, sizeof nexus->port))
            notify(change, nexus, old_type);
    }
}

/* On a worker. */
static void save(void *context)
{
    struct change *change = context;
    const struct lun *lun = change->command->lun;

    registry_save(&change->next, lun->reservations_file, lun->lasting_serial,
                  &change->error);
}

static void saved(void *context)
{
    static struct throttle throttle;
    struct change *change = context;
    struct scsi_command *command = change->command;

    if (change->error.code)
        throttled_event(
            &throttle, STORM_ERROR, "reservations-not-saved",
            STORM_FIELDS(STORM_TEXT("reason", change->error.message)));
    else
        commit(change);
    command->is_busy = false;
    progress_settle(command,
                    change->error.code ? SENSE_TARGET_FAILURE : SENSE_NONE);
    free(change);
}

static uint32_t check(struct scsi_command *command)
{
    command->length = get32(command->cdb + 5);
    if (command->lun->reserved_by)
        return OUTCOME_CONFLICT;
    if (command->length < LIST_SIZE || command->received < LIST_SIZE)
        return SENSE_PARAMETER_LIST_LENGTH;

    uint8_t flags = command->data[LIST_FLAGS];
    if (flags & FLAG_NAMES_PORTS ||
        (flags & FLAG_PERSIST && registers(cdb_action(command->cdb)) &&
         !command->lun->reservations_file))
        return SENSE_INVALID_PARAMETER;
    return command->length == LIST_SIZE ? SENSE_NONE
                                        : SENSE_PARAMETER_LIST_LENGTH;
}

uint32_t persistent_out(struct scsi_command *command)
{
    uint32_t outcome = check(command);

    if (outcome)
        return outcome;

    struct change *change = NEW(struct change);
    change->command = command;
    change->action = cdb_action(command->cdb);
    change->type = command->cdb[2];
    change->key = get64(command->data);
    change->action_key = get64(command->data + 8);
    change->port = command->nexus->port;
    change->next = command->lun->registry;

    outcome = apply(change);
    if (!outcome && command->lun->reservations_file) {
        command->is_busy = true;
        storm_work(save, saved, change);
        return SENSE_NONE;
    }
    if (!outcome)
        commit(change);
    free(change);
    return outcome;
}
