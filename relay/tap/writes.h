/* The relay should hear of a chunk before the disk does, and that may be before
 * the call returns. So chunks are foretold as the call begins, from its buffer
 * and the page cache. What could not be foretold, or went otherwise, is taken
 * from the page cache as the call ends. */
#pragma once

#include "cached.h"
#include "processes.h"
#include "request.h"

struct write {
    struct request request;
    struct process *process;
    struct file file; /* As it was at the start. */
    uint64_t offset, length;
    uint64_t space;     /* In which the buffer can be read. */
    struct span untold; /* The chunks that have not been dealt with. */
    /* Whether the old bytes around the new were not to be had. */
    bool lacks_first, lacks_last;
    /* Another write to the file was under way, and may share a chunk. */
    bool has_company;
};

/* For a request that has its process. Fails if it is not to be watched. */
bool write_begin(struct tap *tap, struct write *write);
bool write_is_foretold(const struct write *write);
/* Foretells more, if more can be seen by now. Returns whether it could. */
bool write_advance(struct tap *tap, struct write *write);
/* length is how much was written. */
void write_end(struct tap *tap, struct write *write, uint64_t length);

/* Tells of the chunks, at either end, of which a range covers only a part. */
void writes_tell_edges(struct tap *tap, const struct file *file,
                       struct label label, uint64_t offset, uint64_t length);
