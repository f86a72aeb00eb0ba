/* Which SCSI commands may reach the storage, and what their data is.
 *
 * Under a service, a command passes only if the service sees the blocks that it
 * moves, or it moves none. With or without one, only one LUN is to be reached.
 */
#pragma once

#include "core/stack.h"
#include "scsi/scsi.h"

/* The disk that initiators are to see. */
struct export
{
    struct stack *stack;
    uint16_t lun;
};

/* What a command's data describes, if the relay has to correct it. */
enum description {
    DESCRIBES_NOTHING,
    DESCRIBES_LUNS,
    DESCRIBES_OTHER_LUN,
    DESCRIBES_DEVICE,
    DESCRIBES_PAGES,
    DESCRIBES_LIMITS,
    DESCRIBES_PROVISIONING,
    DESCRIBES_CAPACITY_10,
    DESCRIBES_CAPACITY_16,
};

struct ruling {
    uint32_t refusal; /* A sense, or SENSE_NONE if the command may pass. */
    enum description description;

    bool is_io; /* A read, write or flush, of so many bytes. */
    enum storm_op op;
    uint64_t offset, length;
};

struct ruling rule_on(const struct export *export, uint64_t field,
                      const uint8_t cdb[CDB_SIZE]);

bool export_has_lun(const struct export *export, uint64_t field);
bool export_has_services(const struct export *export);
/* Under a service. */
bool export_shows_page(uint8_t page);
