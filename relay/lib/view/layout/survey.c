#include "survey.h"

#include <stdarg.h>
#include <stdio.h>

void survey_read(struct survey *survey, uint64_t offset, void *data,
                 size_t length)
{
    const struct layout_source *source = survey->source;

    memset(data, 0, length);
    if (survey->failure.code || offset >= source->size || length == 0)
        return;
    length = MIN(length, source->size - offset);

    size_t skip = offset % source->block_size;
    size_t size = roundup(skip + length, source->block_size);
    uint8_t *blocks = storm_allocate(size);

    if (source->read(source->context, offset - skip, blocks, size,
                     &survey->failure) == 0)
        memcpy(data, blocks + skip, length);
    free(blocks);
}

void survey_note(struct survey *survey, uint64_t offset, const void *data,
                 size_t length)
{
    struct layout *layout = survey->layout;

    if (offset < survey->source->size && length)
        APPEND(layout->clues, layout->clue_count,
               (struct layout_clue){offset, length, duplicate(data, length)});
}

void survey_study(struct survey *survey, uint64_t offset, void *data,
                  size_t length)
{
    survey_read(survey, offset, data, length);
    survey_note(survey, offset, data, length);
}

static char *format_text(const char *format, va_list arguments)
{
    char text[512];

    vsnprintf(text, sizeof text, format, arguments);
    return duplicate(text, strlen(text) + 1);
}

struct layout_area *survey_add(struct survey *survey, const char *format, ...)
{
    struct layout *layout = survey->layout;
    struct layout_area area = {.content = LAYOUT_BLANK};
    va_list arguments;

    va_start(arguments, format);
    area.name = format_text(format, arguments);
    va_end(arguments);
    APPEND(layout->areas, layout->area_count, area);
    return &layout->areas[layout->area_count - 1];
}

void area_extend(struct layout_area *area, uint64_t volume_offset,
                 uint64_t length)
{
    APPEND(area->segments, area->segment_count,
           (struct layout_segment){area->size, volume_offset, length});
    area->size += length;
}

void area_unmap(struct layout_area *area)
{
    free(area->segments);
    area->segments = NULL;
    area->segment_count = area->size = 0;
}

void area_refuse(struct layout_area *area, const char *reason,
                 const char *format, ...)
{
    va_list arguments;

    free(area->message);
    va_start(arguments, format);
    area->message = format_text(format, arguments);
    va_end(arguments);
    area->content = LAYOUT_FOREIGN;
    area->reason = reason;
}

void area_clear(struct layout_area *area)
{
    free(area->name);
    free(area->message);
    free(area->segments);
}

uint64_t layout_map(const struct layout_area *area, uint64_t offset,
                    uint64_t *volume_offset)
{
    size_t low = 0, high = area->segment_count;

    if (offset >= area->size)
        return 0;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(area->segments[middle].offset <= offset ? &low : &high) = middle;
    }

    const struct layout_segment *segment = &area->segments[low];

    *volume_offset = segment->volume_offset + (offset - segment->offset);
    return segment->length - (offset - segment->offset);
}
