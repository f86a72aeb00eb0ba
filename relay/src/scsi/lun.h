/* The SCSI disk that an initiator sees: its state, and its commands.
 *
 * Every command is either answered here or turned into block requests for the
 * top of the stack. None is passed on, so none can go around a service.
 */
#pragma once

#include <storm/service.h>

#include "core/loop.h"
#include "scsi/registry.h"
#include "scsi/scsi.h"

#define LUN_MAX_TRANSFER (4 * MIB)
#define LUN_MAX_UNMAP (512 * MIB)
#define LUN_MAX_UNMAP_RANGES 64
#define LUN_SERIAL_MAX 64

/* One initiator port's way to the disk, which lasts as long as its session. */
struct nexus {
    /* From the transport. */
    struct port port;
    /* Ends the open commands with TASK ABORTED, on another port's behalf. */
    void (*abort_commands)(struct nexus *nexus);

    unsigned attentions; /* A bit for each that is yet to be told. */
    struct registration *registration; /* In the LUN's registry, or NULL. */
    TAILQ_ENTRY(nexus) link;
};

struct lun {
    /* The owner fills in these. */
    struct storm_disk *disk;
    uint16_t number;
    char serial[LUN_SERIAL_MAX + 1];
    const char *reservations_file; /* Or NULL. */
    /* For that file: no rollback alters it. */
    char lasting_serial[LUN_SERIAL_MAX + 1];

    struct lun_counters {
        uint64_t reads, writes, flushes, read_bytes, written_bytes, errors;
        uint64_t read_us, write_us; /* What those reads and writes took. */
    } counters;

    TAILQ_HEAD(, nexus) nexuses;
    struct nexus *reserved_by; /* With RESERVE, rather than persistently. */
    struct registry registry;
    bool write_protected; /* With MODE SELECT. */

    /* The commands that run or wait for others to end, oldest first. */
    TAILQ_HEAD(, scsi_command) task_set;
    unsigned exclusive_count, blocked_count;
    struct task unblocking;
};

enum task_attribute {
    TASK_UNTAGGED,
    TASK_SIMPLE,
    TASK_ORDERED,
    TASK_HEAD_OF_QUEUE,
};

/* How a command ends: with a sense, which is SENSE_NONE for success, or with
 * one of these statuses that have none. */
#define OUTCOME_CONFLICT (SCSI_RESERVATION_CONFLICT << 24)
#define OUTCOME_ABORTED (SCSI_TASK_ABORTED << 24)

struct scsi_command;

/* Returns the outcome, unless it leaves the command busy. */
typedef uint32_t scsi_step_fn(struct scsi_command *command);

struct extent {
    uint64_t first, count; /* In blocks. */
};

struct scsi_command {
    /* From the transport. */
    struct lun *lun;
    struct nexus *nexus; /* NULL once the command is withdrawn. */
    uint8_t cdb[CDB_SIZE];
    enum task_attribute attribute;
    bool wrong_lun;
    uint32_t received;
    void (*done)(struct scsi_command *command);

    /* What was received, and later what is returned. The transport frees it. */
    uint8_t *data;

    /* The result. */
    uint32_t outcome;
    uint32_t length;     /* What the CDB calls for, in either direction. */
    uint32_t difference; /* Of a miscompare: its offset in the data. */
    uint8_t wrong_byte;  /* Of an invalid field: where in the CDB, if known. */
    bool returns_data;

    /* What the CDB says. */
    const struct operation *operation;
    struct extent extent;

    /* Its progress. */
    bool is_exclusive, is_blocked, is_busy;
    struct storm_io *io;
    uint64_t submitted_us;
    scsi_step_fn *next; /* Follows the request, if that succeeds. */
    uint8_t *stored;    /* What was read to compare with the data. */
    unsigned ranges_done;
    TAILQ_ENTRY(scsi_command) link;
};

static inline uint32_t lun_block_size(const struct lun *lun)
{
    return storm_disk_geometry(lun->disk)->block_size;
}

static inline uint64_t lun_block_count(const struct lun *lun)
{
    return storm_disk_geometry(lun->disk)->size / lun_block_size(lun);
}

static inline bool lun_has_flag(const struct lun *lun,
                                enum storm_disk_flag flag)
{
    return storm_disk_geometry(lun->disk)->flags & flag;
}

/* ---- For the transport ---- */

void lun_attach(struct lun *lun, struct nexus *nexus);
void lun_detach(struct lun *lun, struct nexus *nexus);
/* Tells every nexus but one, which may be NULL, with its next command. */
void lun_raise_attention(struct lun *lun, enum sense sense,
                         const struct nexus *except);
/* Drops what a reset drops, which persistent reservations are not. */
void lun_reset(struct lun *lun, enum sense attention);

/* ---- For the commands ---- */

void nexus_raise_attention(struct nexus *nexus, enum sense sense);
/* The one that is to be told next, or SENSE_NONE. Taking it clears it. */
enum sense nexus_attention(const struct nexus *nexus);
enum sense nexus_take_attention(struct nexus *nexus);

/* Returns zeroed room for the data of a reply. */
uint8_t *reply_begin(struct scsi_command *command, size_t room);
/* Returns as much of it as the CDB's allocation length allows. */
uint32_t reply_end(struct scsi_command *command, uint32_t length,
                   uint32_t allocation);
