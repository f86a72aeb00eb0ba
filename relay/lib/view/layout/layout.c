#include "layout.h"

#include "content.h"
#include "lvm.h"
#include "partitions.h"

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    for (size_t i = 0; i < layout->area_count; i++)
        area_clear(&layout->areas[i]);
    for (size_t i = 0; i < layout->clue_count; i++)
        free(layout->clues[i].bytes);
    free(layout->areas);
    free(layout->clues);
    free(layout);
}

/* ---- Areas ---- */

struct claim {
    uint64_t start, end;
    struct layout_area *area;
};

static int compare_claims(const void *a, const void *b)
{
    const struct claim *left = a, *right = b;

    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->area > right->area) - (left->area < right->area);
}

/* Of two areas that overlap, the one that begins there first stays. */
static void refuse_overlaps(struct layout *layout)
{
    struct claim *claims = NULL;
    size_t count = 0;
    uint64_t taken = 0;

    for (size_t i = 0; i < layout->area_count; i++) {
        struct layout_area *area = &layout->areas[i];

        for (size_t j = 0; j < area->segment_count; j++) {
            uint64_t start = area->segments[j].volume_offset;

            APPEND(
                claims, count,
                (struct claim){start, start + area->segments[j].length, area});
        }
    }
    if (count)
        qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t i = 0; i < count; i++) {
        if (claims[i].start < taken) {
            area_refuse(claims[i].area, "damaged",
                        "it overlaps another part of the volume");
            area_unmap(claims[i].area);
        } else if (claims[i].area->size) {
            taken = claims[i].end;
        }
    }
    free(claims);
}

/* How well a sector size explains the volume. */
enum fit {
    BROKEN,
    PLAUSIBLE,
    PROVEN, /* A signature is where it should be, or there is no table. */
};

static enum fit find_areas(struct survey *survey, uint32_t sector_size)
{
    struct layout *layout = survey->layout = zeroed(sizeof *layout);
    bool proven = false, broken = false;

    if (!read_partitions(survey, sector_size)) {
        area_extend(survey_add(survey, "volume"), 0, survey->source->size);
        proven = true;
    }
    proven |= read_logical_volumes(survey) > 0;
    refuse_overlaps(layout);
    for (size_t i = 0; i < layout->area_count; i++) {
        if (layout->areas[i].content == LAYOUT_FOREIGN)
            broken = true;
        else
            proven |= identify_content(survey, &layout->areas[i]);
    }
    return proven ? PROVEN : broken ? BROKEN : PLAUSIBLE;
}

/* A hypervisor may show its guest another sector size than the volume has, and
 * a partition table does not say which it counts in. */
static void try_other_size(struct survey *survey, enum fit fit)
{
    struct layout *loser = survey->layout;
    enum fit other = find_areas(
        survey, survey->source->block_size == SECTOR ? 4096 : SECTOR);

    if (other <= fit) {
        struct layout *winner = loser;

        loser = survey->layout;
        survey->layout = winner;
    }
    /* While it is a guess, a file system may yet appear in either place. */
    for (size_t i = 0; other != PROVEN && i < loser->clue_count; i++)
        survey_note(survey, loser->clues[i].offset, loser->clues[i].bytes,
                    loser->clues[i].length);
    layout_free(loser);
}

bool layout_same_area(const struct layout_area *a, const struct layout_area *b)
{
    return !strcmp(a->name, b->name) && a->content == b->content &&
           !strcmp(a->message ?: "", b->message ?: "") &&
           a->segment_count == b->segment_count &&
           (!a->segment_count ||
            !memcmp(a->segments, b->segments,
                    a->segment_count * sizeof *a->segments));
}

/* ---- Clues ---- */

static int compare_clues(const void *a, const void *b)
{
    const struct layout_clue *left = a, *right = b;

    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Sorts the clues, and cuts off what an earlier one covers. */
static void order_clues(struct layout *layout)
{
    uint64_t covered = 0;
    size_t kept = 0;

    if (layout->clues)
        qsort(layout->clues, layout->clue_count, sizeof *layout->clues,
              compare_clues);
    for (size_t i = 0; i < layout->clue_count; i++) {
        struct layout_clue clue = layout->clues[i];
        uint64_t start = MAX(clue.offset, covered);
        uint64_t end = clue.offset + clue.length;

        if (start >= end) {
            free(clue.bytes);
            continue;
        }
        memmove(clue.bytes, clue.bytes + (start - clue.offset), end - start);
        layout->clues[kept++] =
            (struct layout_clue){start, end - start, clue.bytes};
        covered = end;
    }
    layout->clue_count = kept;
}

/* The first clue that ends after offset. */
static size_t find_clue(const struct layout *layout, uint64_t offset)
{
    size_t low = 0, high = layout->clue_count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct layout_clue *clue = &layout->clues[middle];

        if (clue->offset + clue->length <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool layout_disturbed(const struct layout *layout, uint64_t offset,
                      const void *data, uint64_t length)
{
    for (size_t i = find_clue(layout, offset);
         i < layout->clue_count && layout->clues[i].offset < offset + length;
         i++) {
        const struct layout_clue *clue = &layout->clues[i];
        uint64_t start = MAX(offset, clue->offset);
        uint64_t end = MIN(offset + length, clue->offset + clue->length);

        if (!data ||
            memcmp(clue->bytes + (start - clue->offset),
                   (const uint8_t *)data + (start - offset), end - start))
            return true;
    }
    return false;
}

int layout_read(const struct layout_source *source, struct layout **layout,
                struct storm_error *error)
{
    struct survey survey = {.source = source};
    enum fit fit = find_areas(&survey, source->block_size);

    if (fit != PROVEN)
        try_other_size(&survey, fit);
    if (survey.failure.code) {
        layout_free(survey.layout);
        *error = survey.failure;
        return -error->code;
    }
    order_clues(survey.layout);
    *layout = survey.layout;
    return 0;
}
