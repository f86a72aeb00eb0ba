/* A read or a write, whichever system call asked for it. */
#pragma once

#include "guest/kernel.h"
#include "outbox.h"

#define AT_POSITION UINT64_MAX
#define NO_CLASS (-1)

enum buffer_kind {
    BUFFER_PLAIN,  /* length bytes at address. */
    BUFFER_VECTOR, /* length of struct iovec at address. */
    BUFFER_FILE,   /* length bytes at offset of the open file at address. */
    BUFFER_PIPE,   /* length bytes, which cannot be seen before they land. */
};

struct buffer {
    enum buffer_kind kind;
    uint64_t address, length, offset;
};

struct request {
    bool is_write;
    bool is_copy;    /* A read whose bytes go straight to another file. */
    uint64_t file;   /* The address of the open file. */
    uint64_t offset; /* Or AT_POSITION. */
    uint64_t flags;  /* As for pwritev2. */
    int io_class;    /* As the application named it, or NO_CLASS. */
    struct buffer buffer;
};

/* Gives the label the class that the application named, if it did. */
void request_name_class(const struct request *request, struct label *label);

#define MAX_SEGMENTS 1024

/* Reads a buffer, in the address space of the thread that owns it. */
struct reader {
    const struct kernel *kernel;
    uint64_t length;
    uint64_t mapping, offset; /* For BUFFER_FILE. */
    size_t count, current;
    uint64_t current_start;
    struct segment {
        uint64_t address, length;
    } segments[MAX_SEGMENTS];
};

void reader_open(struct reader *reader, const struct kernel *kernel,
                 const struct buffer *buffer);
/* The buffer goes to, or came from, a file's bytes from offset to end. Copies
 * those that fall in one chunk to their place in it, and leaves the others. */
bool reader_fill(struct reader *reader, uint64_t offset, uint64_t end,
                 uint64_t index, uint8_t chunk[TAP_CHUNK]);
