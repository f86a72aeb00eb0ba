#include "scsi/reserve.h"

#include <string.h>

#define REPLY_HEADER_SIZE 8
#define STATUS_SIZE 24
#define TRANSPORT_ID_MAX (4 + PORT_TEXT_SIZE)
/* Reservations for a third party, or of an extent. */
#define RESERVE_UNSUPPORTED 0x1f

static bool has_access(const struct lun *lun, const struct nexus *nexus)
{
    return nexus->registration && (nexus->registration->is_sole_holder ||
                                   type_admits_registrants(lun->registry.type));
}

bool reserve_allows(const struct lun *lun, const struct nexus *nexus,
                    enum access access)
{
    if (lun->reserved_by)
        return lun->reserved_by == nexus || access == ACCESS_ANY;
    return lun->registry.type == NOT_RESERVED || access < ACCESS_READ ||
           has_access(lun, nexus) ||
           (access == ACCESS_READ && type_admits_readers(lun->registry.type));
}

/* ---- RESERVE and RELEASE, which do nothing once keys are in use ---- */

static uint32_t pass_unit(struct scsi_command *command,
                          const struct nexus *from, struct nexus *to)
{
    struct lun *lun = command->lun;

    if (command->cdb[1] & RESERVE_UNSUPPORTED)
        return SENSE_INVALID_FIELD;
    if (lun->registry.count)
        return has_access(lun, command->nexus) ? SENSE_NONE : OUTCOME_CONFLICT;
    if (lun->reserved_by == from)
        lun->reserved_by = to;
    return SENSE_NONE;
}

uint32_t reserve_unit(struct scsi_command *command)
{
    return pass_unit(command, NULL, command->nexus);
}

uint32_t reserve_release_unit(struct scsi_command *command)
{
    return pass_unit(command, command->nexus, NULL);
}

/* ---- PERSISTENT RESERVE IN. Each list's function returns its length. ---- */

static size_t list_keys(const struct registry *registry, uint8_t *out)
{
    for (size_t i = 0; i < registry->count; i++)
        put64(out + 8 * i, registry->entries[i].key);
    return 8 * registry->count;
}

static size_t list_reservation(struct registry *registry, uint8_t *out)
{
    const struct registration *holder = registry_sole_holder(registry);

    put64(out, holder ? holder->key : 0);
    out[13] = registry->type;
    return registry->type == NOT_RESERVED ? 0 : 16;
}

static size_t put_transport_id(const struct port *port, uint8_t *out)
{
    size_t length = MAX(roundup(strlen(port->name) + 1, 4), 20);

    out[0] = 0x45; /* An iSCSI name with its ISID. */
    put16(out + 2, length);
    strcpy((char *)out + 4, port->name);
    return 4 + length;
}

static size_t list_status(const struct registry *registry, uint8_t *out)
{
    uint8_t *at = out;

    for (size_t i = 0; i < registry->count; i++) {
        const struct registration *entry = &registry->entries[i];
        size_t length = put_transport_id(&entry->port, at + STATUS_SIZE);

        put64(at, entry->key);
        at[12] = registry_is_held_by(registry, entry);
        at[13] = at[12] ? registry->type : 0;
        put16(at + 18, 1); /* The one target port. */
        put32(at + 20, length);
        at += STATUS_SIZE + length;
    }
    return at - out;
}

static void put_capabilities(const struct lun *lun, uint8_t *out)
{
    put16(out, REPLY_HEADER_SIZE);
    /* RESERVE is handled compatibly, and ALL_TG_PT is allowed. */
    out[2] = 0x14 | (lun->reservations_file != NULL);
    /* Commands that only ask pass a reservation against writes. */
    out[3] = 0xb0 | lun->registry.persists;
    put16(out + 4, 0xea01); /* All six types. */
}

uint32_t reserve_in(struct scsi_command *command)
{
    struct registry *registry = &command->lun->registry;
    uint8_t *reply = reply_begin(
        command, REPLY_HEADER_SIZE + MAX(registry->count, 1) *
                                         (STATUS_SIZE + TRANSPORT_ID_MAX));
    uint8_t *list = reply + REPLY_HEADER_SIZE;
    size_t length;

    if (command->lun->reserved_by)
        return OUTCOME_CONFLICT;
    switch (cdb_action(command->cdb)) {
    case RESERVE_READ_KEYS:
        length = list_keys(registry, list);
        break;
    case RESERVE_READ_RESERVATION:
        length = list_reservation(registry, list);
        break;
    case RESERVE_READ_FULL_STATUS:
        length = list_status(registry, list);
        break;
    default:
        put_capabilities(command->lun, reply);
        return reply_end(command, REPLY_HEADER_SIZE, get16(command->cdb + 7));
    }
    put32(reply, registry->generation);
    put32(reply + 4, length);
    return reply_end(command, REPLY_HEADER_SIZE + length,
                     get16(command->cdb + 7));
}
