#include "split.h"

struct split {
    struct storm_io *whole;
    unsigned open;
    int err; /* The first. */
};

static void piece_is_back(void *context, struct storm_io *piece, int err)
{
    struct split *split = context;

    storm_io_free(piece);
    split->err = split->err ?: err;
    if (--split->open)
        return;
    storm_io_complete(split->whole, split->err);
    free(split);
}

static struct storm_io *cut(struct split *split, uint64_t start, uint64_t end,
                            struct mark mark)
{
    struct storm_io *piece = storm_io_clone(split->whole, false);

    storm_io_tie(piece, split->whole);
    piece->data = (uint8_t *)piece->data + (start - piece->offset);
    piece->offset = start;
    piece->length = end - start;
    piece->io_class = mark.io_class;
    piece->hints = mark.hints;
    split->open++;
    return piece;
}

void split_submit(const struct splitter *splitter, void *context,
                  struct storm_io *io)
{
    uint64_t start = io->offset, end = start + io->length;
    struct split *split = NULL;
    struct mark mark, next;
    uint64_t at = splitter->mark(context, io, start, &mark);

    while (at < end) {
        uint64_t next_end = splitter->mark(context, io, at, &next);

        if (!mark_equals(mark, next)) {
            if (!split) {
                split = storm_allocate(sizeof *split);
                *split = (struct split){.whole = io};
            }
            splitter->submit(context, cut(split, start, at, mark),
                             piece_is_back, split);
            start = at;
            mark = next;
        }
        at = next_end;
    }
    if (split) {
        splitter->submit(context, cut(split, start, end, mark), piece_is_back,
                         split);
    } else {
        io->io_class = mark.io_class;
        io->hints = mark.hints;
        splitter->forward(context, io);
    }
}
