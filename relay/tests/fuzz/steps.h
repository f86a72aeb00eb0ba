/* The input of the programs that read disk formats: steps, each of which is a
 * byte of hints, an offset in three bytes, a length in two, and the data. */
#pragma once

#include <string.h>

#include "core/bytes.h"
#include "rig.h"

struct step {
    uint8_t hints;
    /* The whole sectors that the data was put in. */
    uint32_t offset, length;
};

static inline struct step take_step(struct input *input, uint8_t *image,
                                    size_t size)
{
    struct input start = take(input, 6);
    uint8_t header[6] = {0};

    memcpy(header, start.bytes, start.size);

    uint32_t offset = get24(header + 1) % size, first = offset / 512 * 512;
    struct input data = take(input, MIN(get16(header + 4), size - offset));

    memcpy(image + offset, data.bytes, data.size);
    return (struct step){header[0], first,
                         roundup(offset + MAX(data.size, 1), 512) - first};
}
