#include "scsi/taskset.h"

#include "core/disk.h"
#include "scsi/block.h"
#include "scsi/operations.h"
#include "scsi/progress.h"

/* In a CDB's last byte: auto contingent allegiance, and linked commands. */
#define CONTROL_UNSUPPORTED 0x05

static bool has_trait(const struct scsi_command *command, unsigned traits)
{
    return command->operation->traits & traits;
}

void taskset_prepare(struct scsi_command *command)
{
    command->operation = operation_find(command->lun, command->cdb);
    if (has_trait(command, MOVES_BLOCKS))
        command->extent = block_extent(command);
    command->is_exclusive = has_trait(command, ATOMIC | SERIAL) ||
                            command->attribute == TASK_ORDERED;
}

bool taskset_is_query(const struct scsi_command *command)
{
    return has_trait(command, QUERY) && command->attribute != TASK_ORDERED;
}

bool taskset_changes_data(const struct scsi_command *command)
{
    return has_trait(command, CHANGES_DATA);
}

uint32_t taskset_footprint(const struct scsi_command *command, uint32_t data)
{
    uint32_t blocks = MIN(block_length(command), LUN_MAX_TRANSFER);

    return has_trait(command, READS_BACK) ? data + blocks : MAX(data, blocks);
}

/* ---- Starting ---- */

/* News of a reset comes before a conflict, and other news after (SAM-4). */
static uint32_t check_nexus(struct scsi_command *command)
{
    struct nexus *nexus = command->nexus;

    if (command->wrong_lun)
        return SENSE_NO_SUCH_LUN;
    if (!reserve_allows(command->lun, nexus, command->operation->access) &&
        nexus_attention(nexus) >> 8 != SENSE_POWER_ON_OR_RESET >> 8)
        return OUTCOME_CONFLICT;
    return nexus->attentions ? nexus_take_attention(nexus) : SENSE_NONE;
}

static uint32_t start(struct scsi_command *command)
{
    const struct lun *lun = command->lun;
    uint32_t outcome =
        has_trait(command, ALWAYS) ? SENSE_NONE : check_nexus(command);

    if (outcome)
        return outcome;
    if (command->attribute > TASK_HEAD_OF_QUEUE)
        return SENSE_INVALID_MESSAGE;
    if (!has_trait(command, UNKNOWN) &&
        command->cdb[cdb_length(command->cdb[0]) - 1] & CONTROL_UNSUPPORTED)
        return SENSE_INVALID_FIELD;
    if (has_trait(command, CHANGES_DATA)) {
        if (lun_has_flag(lun, STORM_READ_ONLY))
            return SENSE_WRITE_PROTECTED;
        if (lun->write_protected)
            return SENSE_SOFTWARE_PROTECTED;
    }
    return command->operation->start(command);
}

/* ---- Waiting ---- */

static bool overlap(const struct scsi_command *a, const struct scsi_command *b)
{
    if (has_trait(a, UNMAPS) || has_trait(b, UNMAPS))
        return true;
    return a->extent.first >= b->extent.first
               ? a->extent.first - b->extent.first < b->extent.count
               : b->extent.first - a->extent.first < a->extent.count;
}

static bool waits_for(const struct scsi_command *command,
                      const struct scsi_command *older)
{
    if (has_trait(command, SERIAL) || has_trait(older, SERIAL) ||
        command->attribute == TASK_ORDERED)
        return true;
    if (older->attribute == TASK_ORDERED &&
        command->attribute != TASK_HEAD_OF_QUEUE)
        return true;
    return (has_trait(command, ATOMIC) || has_trait(older, ATOMIC)) &&
           overlap(command, older);
}

static bool must_wait(const struct scsi_command *command)
{
    const struct scsi_command *older = TAILQ_FIRST(&command->lun->task_set);

    for (; older != command; older = TAILQ_NEXT(older, link))
        if (waits_for(command, older))
            return true;
    return false;
}

static void unblock(struct task *task)
{
    struct lun *lun = CONTAINER(task, struct lun, unblocking);
    struct scsi_command *command = TAILQ_FIRST(&lun->task_set);

    while (command && lun->blocked_count) {
        struct scsi_command *next = TAILQ_NEXT(command, link);

        if (command->is_blocked && !must_wait(command)) {
            /* It may abort the others, and its end brings another search. */
            if (has_trait(command, SERIAL))
                next = NULL;
            command->is_blocked = false;
            lun->blocked_count--;
            progress_settle(command, start(command));
        }
        command = next;
    }
}

void taskset_submit(struct scsi_command *command)
{
    struct lun *lun = command->lun;

    TAILQ_INSERT_TAIL(&lun->task_set, command, link);
    lun->exclusive_count += command->is_exclusive;
    if (lun->exclusive_count && !taskset_is_query(command) &&
        must_wait(command)) {
        command->is_blocked = true;
        lun->blocked_count++;
    } else {
        progress_settle(command, start(command));
    }
}

bool taskset_withdraw(struct scsi_command *command)
{
    command->nexus = NULL;
    if (command->is_blocked)
        progress_leave(command);
    else if (command->io)
        io_abandon(command->io);
    return command->is_blocked;
}

void taskset_init(struct lun *lun)
{
    TAILQ_INIT(&lun->nexuses);
    TAILQ_INIT(&lun->task_set);
    lun->unblocking.run = unblock;
}
