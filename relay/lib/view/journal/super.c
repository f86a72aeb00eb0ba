#include "super.h"

/* mke2fs makes none larger than 10,240,000 blocks and their fast commits. */
#define MAX_BLOCKS (1u << 24)
#define DEFAULT_FAST_BLOCKS 256

enum field {
    BLOCK_SIZE = 0x0c,
    LENGTH = 0x10,
    FIRST = 0x14,
    SEQUENCE = 0x18,
    START = 0x1c,
    COMPATIBLE = 0x24,
    INCOMPATIBLE = 0x28,
    UUID = 0x30,
    FAST_BLOCKS = 0x54,
};

enum compatible {
    CHECKSUM_1 = 1 << 0,
};

enum incompatible {
    REVOKES = 1 << 0,
    WIDE = 1 << 1,
    ASYNC = 1 << 2,
    CHECKSUM_2 = 1 << 3,
    CHECKSUM_3 = 1 << 4,
    FAST_COMMITS = 1 << 5,
    KNOWN = (1 << 6) - 1,
};

static int parse_features(const uint8_t *sector, struct jbd2_super *super,
                          struct storm_error *error)
{
    uint32_t features = be32(sector + INCOMPATIBLE);

    if (features & ~KNOWN)
        return storm_fail(error, ENOTSUP,
                          "the journal has unknown features (%#x)",
                          features & ~KNOWN);
    super->wide = features & WIDE;
    super->async = features & ASYNC;
    super->checksum = features & CHECKSUM_3 ? 3
                      : features & CHECKSUM_2
                          ? 2
                          : be32(sector + COMPATIBLE) & CHECKSUM_1;
    memcpy(super->uuid, sector + UUID, sizeof super->uuid);
    if (features & FAST_COMMITS) {
        uint32_t count = be32(sector + FAST_BLOCKS) ?: DEFAULT_FAST_BLOCKS;

        super->last -= MIN(count, super->last);
        super->fast_first = super->last + 1; /* One block lies unused. */
    }
    return 0;
}

int jbd2_parse_super(const uint8_t *sector, const struct journal_source *source,
                     struct jbd2_super *super, struct storm_error *error)
{
    uint32_t type = jbd2_type(sector), end = be32(sector + LENGTH);

    if (type != JBD2_SUPER_1 && type != JBD2_SUPER_2)
        return storm_fail(error, EBADMSG, "the journal has no superblock");
    *super = (struct jbd2_super){
        .block_size = be32(sector + BLOCK_SIZE),
        .first = be32(sector + FIRST),
        .last = end,
        .fast_first = end,
        .end = end,
        .start = be32(sector + START),
        .sequence = be32(sector + SEQUENCE),
    };
    if (type == JBD2_SUPER_2 && parse_features(sector, super, error) < 0)
        return -error->code;
    if (super->block_size != source->block_size ||
        end > MIN(source->size / source->block_size, MAX_BLOCKS) ||
        super->first == 0 || super->first >= super->last ||
        (super->start &&
         (super->start < super->first || super->start >= super->last)))
        return storm_fail(error, EBADMSG,
                          "the journal's superblock is damaged");
    return 0;
}
