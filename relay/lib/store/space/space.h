/* Which cells are in use, and where new blocks go. The members keep only a
 * summary of this; the rest counts as used until a mark shows otherwise. */
#pragma once

#include "cells.h"

#define SUMMARY_WORDS 128

/* The places of one deal that are yet to be handed out. */
struct hand {
    unsigned layout, count;
    uint64_t row;
    uint8_t slots[POOL_MAX_MEMBERS];
};

struct space {
    struct pool *pool;
    const struct pool_shape *shape;
    uint64_t wanted_reserve, discard_rows;
    uint64_t slack; /* Blocks in gaps that bulk may always pass over. */

    struct cells used;
    uint64_t unknown;      /* So many of those are free, if one knew which. */
    uint64_t frontier;     /* No row from here on was ever used. */
    struct bits soiled;    /* Runs of discard_rows that may hold old data. */
    struct cells suspects; /* Used, and found to lack redundancy. */

    /* Only if blocks are shared: cells whose content is yet to settle. */
    bool tracks_writes;
    struct cells writing;

    /* While a collection runs: what it must not free, whatever it finds. */
    bool is_marking;
    struct cells kept;
    uint64_t kept_layouts;

    uint8_t open_lanes[POOL_MAX_MEMBERS]; /* They take new blocks. */
    unsigned open_count;
    struct hand deck;   /* With no parity, all writers draw from this one. */
    unsigned bulk_rows; /* The gap that bulk looks for. */
    struct {
        uint64_t any, bulk;
    } cursors[POOL_MAX_MEMBERS];
};

/* What a checkpoint records: enough to write before the first mark. */
struct space_summary {
    uint64_t frontier, used;
    unsigned word_count;
    struct free_word {
        unsigned lane;
        uint64_t index, bits;
    } words[SUMMARY_WORDS];
};

void space_summarize(struct space *space, struct space_summary *summary);
void space_restore(struct space *space, const struct space_summary *summary);
/* The pool's layout or shape may be another. */
void space_refresh(struct space *space);
size_t space_memory(const struct space *space);
void space_clear(struct space *space);

/* ---- Counting, in cells ---- */

uint64_t space_total(const struct space *space);
uint64_t space_used(const struct space *space);
uint64_t space_free(const struct space *space);
uint64_t space_reserve(const struct space *space);

/* The blocks in a new cell: now, at best, and at worst. */
unsigned space_width(const struct space *space);
unsigned space_full_width(const struct space *space);
unsigned space_least_width(const struct space *space);
/* The blocks in a row of all members, with parity or without. */
unsigned space_row_blocks(const struct space *space);

/* ---- Placing ---- */

/* So many blocks of bulk are next, and want one run on each member. */
void space_expect(struct space *space, uint64_t blocks);
/* A new block's address, or 0 if all is used. With parity it is in the hand's
 * row, or opens one; a row must be written at once. */
uint64_t space_place(struct space *space, struct hand *hand, bool is_bulk);
void space_written(struct space *space, uint64_t address);
/* For a place to which nothing points. */
void space_give_back(struct space *space, uint64_t address);
/* Something points here that a mark may not see. */
void space_keep(struct space *space, uint64_t address);

/* ---- Freeing ---- */

/* The cells of a word that a sweep would free. */
uint64_t space_dead_word(const struct space *space, const struct cells *seen,
                         unsigned lane, uint64_t index);
/* Frees the cells of these words that were neither kept nor seen. seen has a
 * lane for each member, whatever the parity. */
void space_sweep(struct space *space, const struct cells *seen,
                 uint64_t first_word, uint64_t end_word);

/* Takes rows that are free on every member but may hold old data, so that they
 * can be discarded. It looks a little way from *row, and moves that to their
 * start, or past what it saw. Returns how many. */
uint64_t space_take_soiled(struct space *space, uint64_t *row);
void space_return_clean(struct space *space, uint64_t row, uint64_t count);
