#include "content.h"

#include <blkid.h>
#include <sys/mman.h>
#include <unistd.h>

/* Most signatures are in the first block. That of btrfs follows 64 KiB. */
#define FIRST_BLOCK 4096
#define HEAD_SIZE (68u << 10)

#define EXT_SUPER 1024
#define EXT_BLOCK_SHIFT (EXT_SUPER + 0x18)
#define EXT_MAGIC (EXT_SUPER + 0x38)
#define EXT_INCOMPATIBLE (EXT_SUPER + 0x60)
#define EXT_UUID (EXT_SUPER + 0x68)
#define EXT_ONLY_A_JOURNAL 0x8

static void read_area(struct survey *survey, const struct layout_area *area,
                      uint8_t *data, size_t length)
{
    uint64_t where, run;

    for (size_t at = 0; at < length && (run = layout_map(area, at, &where));
         at += run)
        survey_read(survey, where, data + at, MIN(run, length - at));
}

static void note_area(struct survey *survey, const struct layout_area *area,
                      const uint8_t *head, size_t at, size_t length)
{
    uint64_t end = at + length, where, run;

    for (; at < end && (run = layout_map(area, at, &where)); at += run)
        survey_note(survey, where, head + at, MIN(run, end - at));
}

static bool is_ext(const uint8_t *head)
{
    return le16(head + EXT_MAGIC) == 0xef53 &&
           le32(head + EXT_BLOCK_SHIFT) <= 6 &&
           !(le32(head + EXT_INCOMPATIBLE) & EXT_ONLY_A_JOURNAL);
}

/* An MBR with no partitions is as good as nothing. */
static bool is_blank(const uint8_t *head)
{
    static const uint8_t empty_table[66] = {[64] = 0x55, 0xaa};
    size_t start = memcmp(head + SECTOR - sizeof empty_table, empty_table,
                          sizeof empty_table)
                       ? 0
                       : SECTOR;

    return !head[start] &&
           !memcmp(head + start, head + start + 1, HEAD_SIZE - start - 1);
}

static bool probe_file(int file, struct layout_area *area)
{
    blkid_probe probe = blkid_new_probe();
    const char *name;
    bool found = false;

    if (!probe)
        abort();
    blkid_probe_enable_partitions(probe, true);
    if (blkid_probe_set_device(probe, file, 0, 0) == 0 &&
        blkid_do_fullprobe(probe) == 0) {
        found = true;
        if (blkid_probe_lookup_value(probe, "TYPE", &name, NULL) == 0)
            area_refuse(area, "unsupported", "it holds %s", name);
        else if (blkid_probe_lookup_value(probe, "PTTYPE", &name, NULL) == 0)
            area_refuse(area, "unsupported", "it holds a partition table (%s)",
                        name);
        else
            found = false;
    }
    blkid_free_probe(probe);
    return found;
}

/* libblkid reads only files, so it gets a sparse one in memory. */
static bool name_signature(struct survey *survey, struct layout_area *area,
                           const uint8_t *head)
{
    int copy = memfd_create("area", MFD_CLOEXEC);
    bool found = false;

    if (copy < 0 || write(copy, head, HEAD_SIZE) < 0 ||
        ftruncate(copy, area->size) < 0)
        storm_fail(&survey->failure, errno, "cannot examine %s: %m",
                   area->name);
    else
        found = probe_file(copy, area);
    if (copy >= 0)
        close(copy);
    return found;
}

bool identify_content(struct survey *survey, struct layout_area *area)
{
    uint8_t *head = zeroed(HEAD_SIZE);
    bool known = false;

    read_area(survey, area, head, HEAD_SIZE);
    if (is_ext(head)) {
        area->content = LAYOUT_EXT;
        known = true;
        note_area(survey, area, head, 0, EXT_SUPER);
        note_area(survey, area, head, EXT_MAGIC, 2);
        note_area(survey, area, head, EXT_UUID, 16);
    } else if (is_blank(head)) {
        note_area(survey, area, head, 0, HEAD_SIZE);
    } else {
        area_refuse(area, "unsupported", "it holds no known file system");
        known = name_signature(survey, area, head);
        note_area(survey, area, head, 0, FIRST_BLOCK);
    }
    free(head);
    return known;
}
