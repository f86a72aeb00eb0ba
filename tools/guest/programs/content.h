/* File content that describes itself. Whatever part of a file a block holds, it
 * starts with CONTENT_MARK and a label, and so can be told from metadata with
 * no knowledge of the file system. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONTENT_MARK "storm-content:"
#define CONTENT_LABEL_SIZE 16
#define CONTENT_RECORD 64

struct record {
    char mark[sizeof CONTENT_MARK - 1];
    char label[CONTENT_LABEL_SIZE]; /* Padded with NULs. */
    char padding[2];
    uint64_t salt, offset, noise[2];
};

_Static_assert(sizeof(struct record) == CONTENT_RECORD, "a sector has several");

/* What a file has from this offset on. Each salt gives other bytes. */
static inline void content_fill(void *data, size_t length, uint64_t offset,
                                const char *label, uint64_t salt)
{
    struct record record = {CONTENT_MARK, .salt = salt};

    memcpy(record.label, label, strnlen(label, sizeof record.label));
    for (size_t done = 0, step; done < length; done += step) {
        size_t within = (offset + done) % sizeof record;

        record.offset = offset + done - within;
        record.noise[0] = (record.offset + salt) * 0x9e3779b97f4a7c15;
        record.noise[1] = record.noise[0] * record.noise[0];
        step = sizeof record - within;
        if (step > length - done)
            step = length - done;
        memcpy((char *)data + done, (char *)&record + within, step);
    }
}

#define MUST(condition)                                                        \
    do {                                                                       \
        if (!(condition)) {                                                    \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #condition, \
                    strerror(errno));                                          \
            exit(1);                                                           \
        }                                                                      \
    } while (0)
