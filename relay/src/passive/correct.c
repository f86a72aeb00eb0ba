#include "passive/correct.h"

#include <errno.h>
#include <string.h>

#include "core/pass.h"
#include "core/util.h"

#define NO_DEVICE 0x7f
#define CAPACITY_UNMAPS_TO_ZEROES 0x40

static bool discards(const struct export *export)
{
    return stack_understands(export->stack, STORM_DISCARD);
}

static void list_one_lun(const struct export *export, uint8_t *reply)
{
    bool is_empty = get32(reply) == 0;

    memset(reply, 0, DESCRIPTION_SIZE);
    if (!is_empty) {
        put32(reply, 8);
        put16(reply + 8, lun_address(export->lun));
    }
}

static void correct_device(uint8_t *reply)
{
    reply[5] &= ~0x39; /* Port groups, copy offload and protection. */
}

static void list_shown_pages(uint8_t *reply, uint32_t length)
{
    uint32_t end = 4 + get16(reply + 2), kept = 4;

    /* With part of the list, the length of the rest can only be overstated. */
    for (uint32_t at = 4; at < MIN(end, length); at++) {
        uint8_t page = reply[at];

        reply[at] = 0;
        if (export_shows_page(page))
            reply[kept++] = page;
    }
    put16(reply + 2, kept - 4 + (end - MIN(end, MAX(length, 4))));
}

static void correct_limits(const struct export *export, uint8_t *reply)
{
    reply[5] = 0;              /* COMPARE AND WRITE */
    memset(reply + 36, 0, 28); /* WRITE SAME, WRITE ATOMIC */
    if (!discards(export))
        memset(reply + 20, 0, 16);
}

/* At most UNMAP is left, and it promises no zeroes. */
static void correct_provisioning(const struct export *export, uint8_t *reply)
{
    reply[5] &= discards(export) ? 0x81 : 0x01;
    if (!discards(export))
        reply[6] = 0;
}

/* Sets *last to the last block that the initiator may use. */
static int follow_capacity(const struct export *export, uint64_t *last,
                           uint32_t block_size, struct storm_error *error)
{
    struct stack *stack = export->stack;

    if (block_size != stack->volume->geometry.block_size ||
        *last >= (uint64_t)INT64_MAX / block_size)
        return storm_fail(error, ESTALE,
                          "the LUN has another block size, or an impossible "
                          "size");
    disk_grow(stack->volume, (*last + 1) * block_size);
    *last = MIN(*last, stack_top(stack)->geometry.size / block_size - 1);
    return 0;
}

static int correct_capacity_10(const struct export *export, uint8_t *reply,
                               uint32_t length, struct storm_error *error)
{
    uint64_t last = get32(reply);

    /* The highest number sends the initiator to READ CAPACITY (16). */
    if (length < 8 || last == UINT32_MAX)
        return 0;
    if (follow_capacity(export, &last, get32(reply + 4), error) < 0)
        return -error->code;
    put32(reply, last);
    return 0;
}

static int correct_capacity_16(const struct export *export, uint8_t *reply,
                               uint32_t length, struct storm_error *error)
{
    uint64_t last = get64(reply);

    if (length < 12)
        return 0;
    if (follow_capacity(export, &last, get32(reply + 8), error) < 0)
        return -error->code;
    put64(reply, last);
    if (export_has_services(export)) {
        reply[12] = 0; /* Protection */
        reply[14] &= ~CAPACITY_UNMAPS_TO_ZEROES;
        if (!discards(export))
            reply[14] &= ~CAPACITY_THIN;
    }
    return 0;
}

int correct_description(const struct export *export,
                        enum description description, uint8_t *data,
                        uint32_t length, struct storm_error *error)
{
    uint8_t reply[DESCRIPTION_SIZE] = {0};
    uint32_t taken = MIN(length, sizeof reply);
    int err = 0;

    memcpy(reply, data, taken);
    switch (description) {
    case DESCRIBES_LUNS:
        list_one_lun(export, reply);
        break;
    case DESCRIBES_OTHER_LUN:
        reply[0] = NO_DEVICE;
        break;
    case DESCRIBES_DEVICE:
        correct_device(reply);
        break;
    case DESCRIBES_PAGES:
        list_shown_pages(reply, taken);
        break;
    case DESCRIBES_LIMITS:
        correct_limits(export, reply);
        break;
    case DESCRIBES_PROVISIONING:
        correct_provisioning(export, reply);
        break;
    case DESCRIBES_CAPACITY_10:
        err = correct_capacity_10(export, reply, taken, error);
        break;
    case DESCRIBES_CAPACITY_16:
        err = correct_capacity_16(export, reply, taken, error);
        break;
    case DESCRIBES_NOTHING:
        break;
    }
    memcpy(data, reply, taken);
    if (description == DESCRIBES_LUNS)
        memset(data + taken, 0, length - taken);
    return err;
}

void correct_sense(uint8_t *data, uint32_t length, uint32_t sense)
{
    bool has_descriptors = (data[0] & 0x7e) == 0x72;

    if (has_descriptors) {
        put24(data + 1, sense);
        memset(data + 4, 0, length - 4);
    } else {
        data[2] = sense_key(sense);
        put16(data + 12, sense);
        memset(data + 14, 0, length - 14);
    }
}
