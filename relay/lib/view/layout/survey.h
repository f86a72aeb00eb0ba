/* A layout in the making. */
#pragma once

#include "layout.h"
#include "view/parse.h"

/* More partitions than Linux allows on a disk, and as many LVs again. */
#define LAYOUT_MAX_AREAS 512

struct survey {
    const struct layout_source *source;
    struct layout *layout;
    /* Once a read has failed, all give zeroes, and the result is dropped. */
    struct storm_error failure;
};

/* Reads any range. What lies past the end of the volume reads as zeroes. */
void survey_read(struct survey *survey, uint64_t offset, void *data,
                 size_t length);
/* Remembers bytes that were read, as a clue. */
void survey_note(struct survey *survey, uint64_t offset, const void *data,
                 size_t length);
/* Both. */
void survey_study(struct survey *survey, uint64_t offset, void *data,
                  size_t length);

/* Adds a blank area with no segments. The result lasts until the next. */
struct layout_area *survey_add(struct survey *survey, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Maps more of the volume at the end of an area. */
void area_extend(struct layout_area *area, uint64_t volume_offset,
                 uint64_t length);
void area_unmap(struct layout_area *area);
/* Makes an area foreign. */
void area_refuse(struct layout_area *area, const char *reason,
                 const char *format, ...) __attribute__((format(printf, 3, 4)));
void area_clear(struct layout_area *area);
