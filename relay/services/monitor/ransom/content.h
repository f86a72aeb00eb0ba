/* Telling ciphertext from what files ordinarily hold, by a sample of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fewer bytes than this say nothing, and more than a sample are not needed. */
#define CONTENT_LEAST 24
#define CONTENT_SAMPLE 4096

enum content {
    CONTENT_UNCLEAR, /* Too short, blank, or dense but not quite random. */
    CONTENT_PLAIN,   /* Text, code, tables: anything far from random. */
    CONTENT_PACKED,  /* It has the header of a compressed format. */
    CONTENT_NOISE,   /* Random, or base64, with no header to explain it. */
};

/* Judges the first bytes of a file. */
enum content content_of_head(const uint8_t *data, size_t length);
/* A quick look: false if no part of the data can be ciphertext. */
bool content_may_hold_noise(const uint8_t *data, size_t length);
/* What was lost, if old is being overwritten with noise: CONTENT_PLAIN or
 * CONTENT_PACKED; or CONTENT_NOISE if that may be so, but cannot be told.
 * Otherwise CONTENT_UNCLEAR. Only the bytes that change are judged, so it does
 * not matter how few of them are scrambled, or which. offset is where they are
 * in their file. */
enum content content_lost(const uint8_t *old, const uint8_t *new, size_t length,
                          uint64_t offset);

static inline bool content_has_meaning(enum content content)
{
    return content == CONTENT_PLAIN || content == CONTENT_PACKED;
}
