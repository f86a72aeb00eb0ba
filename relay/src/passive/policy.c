#include "passive/policy.h"

#include <string.h>

#include "core/pass.h"
#include "scsi/block.h"

#define FLAT_ADDRESSING (UINT64_C(0x4000) << 48)
#define CDB_PROTECTION 0xe0
#define CDB_ONE_BLOCK_FOR_ALL 0x04
#define CDB_VITAL_PRODUCT_DATA 0x01
#define SCSI_LOG_SENSE 0x4d

static const uint8_t reads[] = {SCSI_READ_6, SCSI_READ_10, SCSI_READ_12,
                                SCSI_READ_16};
static const uint8_t writes[] = {SCSI_WRITE_6, SCSI_WRITE_10, SCSI_WRITE_12,
                                 SCSI_WRITE_16};
static const uint8_t verified_writes[] = {SCSI_WRITE_AND_VERIFY_10,
                                          SCSI_WRITE_AND_VERIFY_12,
                                          SCSI_WRITE_AND_VERIFY_16};
static const uint8_t flushes[] = {SCSI_SYNCHRONIZE_CACHE_10,
                                  SCSI_SYNCHRONIZE_CACHE_16};

/* These neither move nor reveal what is in a block. */
static const uint8_t harmless[] = {
    SCSI_TEST_UNIT_READY,
    SCSI_REQUEST_SENSE,
    SCSI_MODE_SENSE_6,
    SCSI_MODE_SENSE_10,
    SCSI_MODE_SELECT_6,
    SCSI_MODE_SELECT_10,
    SCSI_START_STOP_UNIT,
    SCSI_PREVENT_ALLOW_REMOVAL,
    SCSI_PREFETCH_10,
    SCSI_PREFETCH_16,
    SCSI_RESERVE_6,
    SCSI_RESERVE_10,
    SCSI_RELEASE_6,
    SCSI_RELEASE_10,
    SCSI_PERSISTENT_RESERVE_IN,
    SCSI_PERSISTENT_RESERVE_OUT,
    SCSI_READ_DEFECT_DATA_10,
    SCSI_READ_DEFECT_DATA_12,
    SCSI_LOG_SENSE,
};

static const uint8_t pages[] = {
    VPD_SUPPORTED,    VPD_SERIAL,          VPD_IDENTIFICATION,
    VPD_BLOCK_LIMITS, VPD_CHARACTERISTICS, VPD_PROVISIONING,
};

#define PASS ((struct ruling){0})
#define REFUSE(sense) ((struct ruling){.refusal = (sense)})
#define CORRECT(what) ((struct ruling){.description = (what)})

bool export_has_services(const struct export *export)
{
    return export->stack->count > 0;
}

bool export_shows_page(uint8_t page)
{
    return AMONG(pages, page);
}

static struct ruling rule_on_io(const struct export *export, enum storm_op op,
                                const uint8_t *cdb)
{
    const struct storm_geometry *geometry = &stack_top(export->stack)->geometry;
    uint64_t total = geometry->size / geometry->block_size;
    struct extent blocks = cdb_extent(cdb);

    if (export_has_services(export)) {
        /* Either way the data would not be the blocks, one after another. */
        if (cdb[1] & CDB_PROTECTION ||
            (AMONG(verified_writes, cdb[0]) && cdb[1] & CDB_ONE_BLOCK_FOR_ALL))
            return REFUSE(SENSE_INVALID_FIELD);
        /* The LUN may have grown further than the services know. */
        if (blocks.first > total || blocks.count > total - blocks.first)
            return REFUSE(SENSE_OUT_OF_RANGE);
    }
    return (struct ruling){
        .is_io = true,
        .op = op,
        .offset = blocks.first * geometry->block_size,
        .length = blocks.count * geometry->block_size,
    };
}

static struct ruling rule_on_inquiry(const uint8_t *cdb)
{
    if (!(cdb[1] & CDB_VITAL_PRODUCT_DATA))
        return CORRECT(DESCRIBES_DEVICE);
    switch (cdb[2]) {
    case VPD_SUPPORTED:
        return CORRECT(DESCRIBES_PAGES);
    case VPD_BLOCK_LIMITS:
        return CORRECT(DESCRIBES_LIMITS);
    case VPD_PROVISIONING:
        return CORRECT(DESCRIBES_PROVISIONING);
    default:
        return export_shows_page(cdb[2]) ? PASS : REFUSE(SENSE_INVALID_FIELD);
    }
}

static bool has_action(const uint8_t *cdb, enum scsi_service_action action)
{
    return cdb[0] == SCSI_SERVICE_ACTION_IN && cdb_action(cdb) == action;
}

static struct ruling rule_under_services(const struct export *export,
                                         const uint8_t *cdb)
{
    if (cdb[0] == SCSI_INQUIRY)
        return rule_on_inquiry(cdb);
    if (AMONG(harmless, cdb[0]))
        return PASS;
    if ((cdb[0] == SCSI_UNMAP || has_action(cdb, SCSI_GET_LBA_STATUS)) &&
        stack_understands(export->stack, STORM_DISCARD))
        return PASS;
    return REFUSE(cdb[0] == SCSI_SERVICE_ACTION_IN ? SENSE_INVALID_FIELD
                                                   : SENSE_INVALID_OPCODE);
}

/* All eight bytes count, for targets differ in which of them they look at. */
bool export_has_lun(const struct export *export, uint64_t field)
{
    uint64_t own = lun_field(export->lun);

    return field == own || field == (own | FLAT_ADDRESSING);
}

struct ruling rule_on(const struct export *export, uint64_t field,
                      const uint8_t cdb[CDB_SIZE])
{
    if (cdb[0] == SCSI_REPORT_LUNS)
        return CORRECT(DESCRIBES_LUNS);
    if (!export_has_lun(export, field))
        return cdb[0] == SCSI_INQUIRY && !cdb[1] ? CORRECT(DESCRIBES_OTHER_LUN)
                                                 : REFUSE(SENSE_NO_SUCH_LUN);
    if (AMONG(reads, cdb[0]))
        return rule_on_io(export, STORM_READ, cdb);
    if (AMONG(writes, cdb[0]) || AMONG(verified_writes, cdb[0]))
        return rule_on_io(export, STORM_WRITE, cdb);
    if (AMONG(flushes, cdb[0]))
        return (struct ruling){.is_io = true, .op = STORM_FLUSH};
    if (cdb[0] == SCSI_READ_CAPACITY_10)
        return CORRECT(DESCRIBES_CAPACITY_10);
    if (has_action(cdb, SCSI_READ_CAPACITY_16))
        return CORRECT(DESCRIBES_CAPACITY_16);
    return export_has_services(export) ? rule_under_services(export, cdb)
                                       : PASS;
}
