#include "scsi/group.h"

#include "core/util.h"
#include "scsi/scsi.h"

#define GROUP_MASK 0x3f

/* A number up to STORM_CLASS_MAX is that class. The next two have a hint, and
 * after those each set of hints has a number for each usual class. Relays of
 * different ages talk, so none may ever change. */
#define GROUP_JOURNAL 33
#define GROUP_MAP 34
#define GROUP_HINTED 35

static const uint8_t usual[] = {0, 1, 2, 3, 4, 5, STORM_CLASS_UNIQUE};
static const uint8_t hint_sets[] = {STORM_HINT_BASE, STORM_HINT_COPY,
                                    STORM_HINT_BASE | STORM_HINT_COPY};

static size_t field_of(const uint8_t *cdb)
{
    size_t length = cdb_length(cdb[0]);

    return length == 10 ? 6 : length - 2;
}

static uint8_t group_of(const struct storm_io *io)
{
    uint32_t io_class = io->io_class <= STORM_CLASS_MAX ? io->io_class : 0;
    uint32_t hints = io->hints & (STORM_HINT_BASE | STORM_HINT_COPY);

    if (io->hints & STORM_HINT_JOURNAL)
        return GROUP_JOURNAL;
    if (io->hints & STORM_HINT_MAP)
        return GROUP_MAP;
    /* The next relay would take the guess for sure, and never share it. */
    if (io->op == STORM_WRITE && io->hints & STORM_HINT_PROVISIONAL &&
        io_class == STORM_CLASS_METADATA)
        return STORM_CLASS_OTHER;
    for (size_t set = 0; hints && set < COUNT(hint_sets); set++)
        for (size_t i = 0; i < COUNT(usual); i++)
            if (hint_sets[set] == hints && usual[i] == io_class)
                return GROUP_HINTED + set * COUNT(usual) + i;
    return io_class;
}

void group_put(uint8_t *cdb, const struct storm_io *io)
{
    cdb[field_of(cdb)] = group_of(io);
    if (io->op == STORM_READ && io->flags & STORM_UNCACHED)
        cdb[1] |= CDB_DPO;
}

void group_get(const uint8_t *cdb, struct storm_io *io)
{
    if (cdb_length(cdb[0]) == 6)
        return;

    size_t group = cdb[field_of(cdb)] & GROUP_MASK;

    if (io->op == STORM_READ && cdb[1] & CDB_DPO)
        io->flags |= STORM_UNCACHED;
    if (group <= STORM_CLASS_MAX) {
        io->io_class = group;
    } else if (group < GROUP_HINTED) {
        io->io_class = STORM_CLASS_METADATA;
        io->hints = group == GROUP_MAP ? STORM_HINT_MAP : STORM_HINT_JOURNAL;
    } else if (group - GROUP_HINTED < COUNT(hint_sets) * COUNT(usual)) {
        io->io_class = usual[(group - GROUP_HINTED) % COUNT(usual)];
        io->hints = hint_sets[(group - GROUP_HINTED) / COUNT(usual)];
    }
}
