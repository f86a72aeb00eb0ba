#include "scsi/lun.h"

#include <stdlib.h>
#include <strings.h>

/* In the order in which they are told. */
static const enum sense attentions[] = {
    SENSE_POWER_ON_OR_RESET,
    SENSE_RESTARTED,
    SENSE_TARGET_WAS_RESET,
    SENSE_WAS_RESET,
    SENSE_NEXUS_LOST,
    SENSE_REGISTRATIONS_PREEMPTED,
    SENSE_RESERVATIONS_PREEMPTED,
    SENSE_RESERVATIONS_RELEASED,
    SENSE_CAPACITY_CHANGED,
    SENSE_MODES_CHANGED,
};

void nexus_raise_attention(struct nexus *nexus, enum sense sense)
{
    for (size_t i = 0; i < COUNT(attentions); i++)
        nexus->attentions |= (attentions[i] == sense) << i;
}

enum sense nexus_attention(const struct nexus *nexus)
{
    return nexus->attentions ? attentions[ffs(nexus->attentions) - 1]
                             : SENSE_NONE;
}

enum sense nexus_take_attention(struct nexus *nexus)
{
    enum sense sense = nexus_attention(nexus);

    nexus->attentions &= nexus->attentions - 1;
    return sense;
}

void lun_raise_attention(struct lun *lun, enum sense sense,
                         const struct nexus *except)
{
    struct nexus *nexus;

    TAILQ_FOREACH(nexus, &lun->nexuses, link)
        if (nexus != except)
            nexus_raise_attention(nexus, sense);
}

/* A port that the disk does not know must assume that nothing was kept. */
void lun_attach(struct lun *lun, struct nexus *nexus)
{
    struct registration *known = registry_find(&lun->registry, &nexus->port);

    TAILQ_INSERT_TAIL(&lun->nexuses, nexus, link);
    nexus->registration = known;
    nexus_raise_attention(nexus, !known               ? SENSE_POWER_ON_OR_RESET
                                 : known->is_restored ? SENSE_RESTARTED
                                                      : SENSE_NEXUS_LOST);
    if (known)
        known->is_restored = false;
}

void lun_detach(struct lun *lun, struct nexus *nexus)
{
    TAILQ_REMOVE(&lun->nexuses, nexus, link);
    if (lun->reserved_by == nexus)
        lun->reserved_by = NULL;
}

void lun_reset(struct lun *lun, enum sense attention)
{
    lun->reserved_by = NULL;
    lun->write_protected = false;
    lun_raise_attention(lun, attention, NULL);
}

uint8_t *reply_begin(struct scsi_command *command, size_t room)
{
    free(command->data);
    command->data = allocate_zeroed(room);
    return command->data;
}

uint32_t reply_end(struct scsi_command *command, uint32_t length,
                   uint32_t allocation)
{
    command->returns_data = true;
    command->length = MIN(length, allocation);
    return SENSE_NONE;
}
