/* Tells which file systems a disk holds, with no view and no index. */
#include "view/index.h"
#include "view/volume.h"

/* For one file system's descriptors and journal. */
#define ROOM (1u << 30)

static int identify(struct filesystem *fs, struct storm_identity *identity,
                    struct storm_error *error)
{
    if (device_read(&fs->device,
                    SUPERBLOCK_OFFSET +
                        offsetof(struct ext2_super_block, s_uuid),
                    identity->uuid, sizeof identity->uuid, error) < 0)
        return -error->code;
    /* What is damaged still has its UUID. */
    if (index_journal(fs, ROOM, error) == -EIO)
        return -EIO;
    identity->has_journal = fs->journal;
    if (fs->journal)
        identity->next_commit = journal_sequence(fs->journal);
    return 0;
}

int storm_view_identify(struct storm_disk *disk, storm_identity_fn *visit,
                        void *context, struct storm_error *error)
{
    static const atomic_bool never;
    struct layout *layout;
    int err = 0;

    if (volume_read_layout(disk, &layout, error) < 0)
        return -error->code;
    for (size_t i = 0; i < layout->area_count && !err; i++) {
        const struct layout_area *area = &layout->areas[i];
        struct storm_identity identity = {.name = area->name};

        if (area->content != LAYOUT_EXT)
            continue;

        struct filesystem *fs =
            filesystem_new(&(struct device){disk, area, .cancelled = &never});

        err = identify(fs, &identity, error);
        if (!err)
            visit(context, &identity);
        filesystem_free(fs);
    }
    layout_free(layout);
    return err;
}
