#include "view/volume.h"

#include <stdio.h>
#include <unistd.h>

#include "view/index.h"

/* The part of the machine's memory that one view may take. */
#define MEMORY_SHARE 4

static int read_volume(void *context, uint64_t offset, void *data,
                       size_t length, struct storm_error *error)
{
    return storm_disk_read(context, offset, data, length, error);
}

int volume_read_layout(struct storm_disk *disk, struct layout **layout,
                       struct storm_error *error)
{
    const struct storm_geometry *geometry = storm_disk_geometry(disk);
    struct layout_source source = {geometry->size, geometry->block_size,
                                   read_volume, disk};

    return layout_read(&source, layout, error);
}

static struct filesystem *find_kept(const struct volume *kept,
                                    const struct layout_area *area)
{
    EACH(fs, kept->filesystems)
        if (layout_same_area((*fs)->device.area, area))
            return *fs;
    return NULL;
}

static int by_volume_offset(const void *a, const void *b)
{
    return ORDER(((const struct piece *)a)->volume_offset,
                 ((const struct piece *)b)->volume_offset);
}

static void add(struct volume *volume, const struct layout_area *area,
                struct filesystem *fs)
{
    PUSH(volume->filesystems, fs);
    for (size_t i = 0; i < area->segment_count; i++) {
        const struct layout_segment *segment = &area->segments[i];

        PUSH(volume->pieces,
             (struct piece){segment->volume_offset, segment->length,
                            segment->offset, fs});
    }
}

void volume_scan(struct volume *volume, const struct device *device,
                 const struct volume *kept, size_t room)
{
    uint64_t began = device_clock();

    *volume = (struct volume){.index_ms = kept->index_ms};
    if (volume_read_layout(device->disk, &volume->layout, &volume->failure) <
        0) {
        volume->layout = NULL;
        return;
    }
    for (size_t i = 0; i < volume->layout->area_count; i++) {
        const struct layout_area *area = &volume->layout->areas[i];
        struct filesystem *fs = find_kept(kept, area);

        if (area->content != LAYOUT_EXT)
            continue;
        if (!fs) {
            fs = filesystem_new(device);
            fs->device.area = area;
            index_filesystem(fs, room);
            room = filesystem_leaves(fs, room);
            volume->index_ms = device_clock() - began;
        }
        add(volume, area, fs);
    }
    SORT(volume->pieces, by_volume_offset);
}

bool volume_has(const struct volume *volume, const struct filesystem *fs)
{
    EACH(each, volume->filesystems)
        if (*each == fs)
            return true;
    return false;
}

void volume_succeed(struct volume *volume, struct volume *old)
{
    uint32_t number = 0;

    for (size_t i = 0; volume->layout && i < volume->layout->area_count; i++) {
        if (volume->layout->areas[i].content != LAYOUT_EXT)
            continue;
        volume->filesystems.at[number]->device.area = &volume->layout->areas[i];
        volume->filesystems.at[number]->number = number;
        number++;
    }
    EACH(fs, old->filesystems)
        if (!volume_has(volume, *fs))
            filesystem_free(*fs);
    CLEAR(old->filesystems);
    volume_clear(old);
}

void volume_clear(struct volume *volume)
{
    EACH(fs, volume->filesystems)
        filesystem_free(*fs);
    CLEAR(volume->filesystems);
    CLEAR(volume->pieces);
    if (volume->layout)
        layout_free(volume->layout);
    *volume = (struct volume){0};
}

size_t volume_memory_limit(void)
{
    return sysconf(_SC_PHYS_PAGES) / MEMORY_SHARE * sysconf(_SC_PAGESIZE);
}

size_t volume_memory(const struct volume *volume)
{
    size_t memory = 0;

    EACH(fs, volume->filesystems)
        memory += filesystem_memory(*fs);
    return memory;
}

bool volume_next_piece(const struct volume *volume, uint64_t *offset,
                       uint64_t end, struct piece *piece)
{
    size_t low = 0, high = volume->pieces.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct piece *at = &volume->pieces.at[middle];

        if (at->volume_offset + at->length <= *offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (*offset >= end || low == volume->pieces.count ||
        volume->pieces.at[low].volume_offset >= end)
        return false;
    *piece = volume->pieces.at[low];

    uint64_t start = MAX(*offset, piece->volume_offset);

    *offset = MIN(end, piece->volume_offset + piece->length);
    piece->offset += start - piece->volume_offset;
    piece->volume_offset = start;
    piece->length = *offset - start;
    return true;
}

/* ---- Gaps ---- */

static const char *reason_of(const struct storm_error *failure)
{
    switch (failure->code) {
    case EBADMSG:
        return "damaged";
    case ENOTSUP:
        return "unsupported";
    case EFBIG:
        return "too-large";
    default:
        return "unreadable";
    }
}

static bool filesystem_gap(const struct filesystem *fs, struct storm_gap *gap)
{
    const char *name = filesystem_name(fs);

    if (fs->failure.code)
        *gap = (struct storm_gap){reason_of(&fs->failure), fs->failure.message,
                                  name};
    else if (*fs->stale)
        *gap = (struct storm_gap){"rescan", fs->stale, name};
    else if (*fs->damage)
        *gap = (struct storm_gap){"damaged", fs->damage, name};
    else
        *gap = (struct storm_gap){"unsupported", shape_blind_spot(&fs->shape),
                                  name};
    return gap->message;
}

size_t volume_areas(const struct volume *volume)
{
    return volume->layout ? volume->layout->area_count : !!volume->failure.code;
}

bool volume_gap(const struct volume *volume, size_t index,
                struct storm_gap *gap)
{
    if (!volume->layout) {
        *gap =
            (struct storm_gap){"unreadable", volume->failure.message, "volume"};
        return true;
    }

    const struct layout_area *area = &volume->layout->areas[index];

    EACH(fs, volume->filesystems)
        if (layout_same_area((*fs)->device.area, area))
            return filesystem_gap(*fs, gap);
    *gap = (struct storm_gap){area->reason, area->message, area->name};
    return area->content == LAYOUT_FOREIGN;
}

/* Returns whether there is a gap. */
static bool explain_coverage(const struct volume *volume, char *text,
                             size_t room)
{
    struct storm_gap gap;
    size_t used = 0;

    for (size_t i = 0; i < volume_areas(volume) && used < room; i++)
        if (volume_gap(volume, i, &gap))
            used += snprintf(text + used, room - used, "%s%s: %s",
                             used ? "; " : "", gap.filesystem, gap.message);
    return used;
}

void volume_cover(const struct volume *volume, struct coverage *coverage)
{
    *coverage = (struct coverage){0};

    bool has_gap =
        explain_coverage(volume, coverage->reason, sizeof coverage->reason);

    EACH(fs, volume->filesystems) {
        coverage->filesystems += filesystem_is_followed(*fs);
        coverage->files += (*fs)->model.files;
    }
    if (!coverage->filesystems && !has_gap)
        strcpy(coverage->reason, "the volume holds no file system");
    coverage->word = !coverage->filesystems ? "none"
                     : has_gap              ? "partial"
                                            : "full";
}
