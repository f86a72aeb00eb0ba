/* A plan is the difference between a model and some new blocks of metadata:
 * what to alter in the model, and what to tell of it.
 *
 * Making one only reads the model, and takes work in proportion to the new
 * blocks. It goes in steps, each in a file of its own: inodes, the trees that
 * map their content, the directories in that content, and then the changes.
 */
#pragma once

#include <storm/view.h>

#include "view/disk/shape.h"
#include "view/disk/stock.h"
#include "view/model/model.h"

enum plan_source {
    PLAN_INDEX,    /* Part of the first reading. Nothing is told. */
    PLAN_COMMIT,   /* From the journal: whole, and consistent. */
    PLAN_IN_PLACE, /* It may refer to blocks that are not written yet. */
};

/* An inode that the plan concerns. */
struct draft {
    uint32_t number;
    const struct inode *before; /* In the model. */
    struct inode after;         /* Its lists are those of before. */
    const uint8_t *raw;         /* As on the disk, if it has been read. */
    bool reborn;                /* Its life began, ended, or both. */
    bool mtime_forged;
    bool relinked;     /* Its list of names changes. */
    bool remapped;     /* Its tree of runs does. */
    bool gained, lost; /* Written content. What shifts is lost too. */
    size_t first_added, added_count;
};

/* A member of a list of runs. */
struct item {
    struct run run;
    uint32_t id; /* If it is in the model already. */
};

/* The new list of runs for an inode, or for a node of its tree. */
struct rewrite {
    struct draft *draft;
    uint32_t node;       /* A node that the model has, */
    size_t new_node;     /* or 1 + the index of its item; else the inode. */
    size_t first, count; /* Of the items. */
};

/* A member of a sheet. */
struct line {
    struct entry entry;
    uint32_t id; /* If it is in the model already. */
};

/* The new entries for a sheet of a directory. */
struct sheet {
    uint64_t key;
    size_t first, count; /* Of the lines. */
};

struct plan {
    /* Set by its maker. The rest starts as zeroes. */
    const struct shape *shape;
    const struct model *model;
    enum plan_source source;
    uint32_t filesystem;
    struct stock stock;
    size_t limit; /* Bytes that the plan may add to the model. */
    const struct journal_commit *fast; /* Borrowed, in place of blocks. */

    VECTOR(uint64_t) blocks; /* The new ones that matter. */
    struct lookup is_new;

    /* What to alter. */
    VECTOR(struct draft *) drafts;
    VECTOR(struct item) items;
    VECTOR(struct rewrite) rewrites;
    struct lookup removed; /* Ids of runs. */
    VECTOR(struct line) lines;
    VECTOR(struct sheet) sheets;
    struct lookup erased;      /* Ids of names. */
    VECTOR(uint64_t) foreseen; /* Blocks, for the model's list of them. */
    bool checks_foreseen;      /* It has all of that list among its blocks. */

    /* Content that is newly mapped; the part of it that is written and was not
     * its inode's before; and what is its inode's no more. By inode. */
    run_vector added, gained, lost;

    /* What to tell. An access has its offset in the area. */
    VECTOR(struct storm_change *) changes;
    VECTOR(struct storm_access) writes;
    VECTOR(struct storm_access)
    growths;           /* Into blocks that were not written. */
    bool renames;      /* The path of a file that lives on has changed. */
    bool reshapes;     /* The model is of no use after this plan. */
    bool reuses_early; /* A block went straight from one file to another. */
    char damage[128];  /* The first that was met. */

    /* For the steps. */
    struct arena draft_arena;
    struct lookup draft_of;
    struct lookup new_chunks; /* That the model may gain. */
    struct lookup parsed;     /* Blocks: none is followed twice. */
    size_t told_bytes;
};

/* Whether the model is drawn from the blocks of a run. */
bool plan_depends_on(const struct run *run);

/* Gives the plan a new block. Data is borrowed; without it, it is fetched. */
void plan_add_block(struct plan *plan, uint64_t block, const void *data);
/* -EAGAIN if it must read, and its stock may not block: start again on a
 * worker. -EFBIG past its limits. Damage is no failure. */
int plan_make(struct plan *plan, struct storm_error *error);
/* Makes a plan for one inode alone. */
int plan_make_for(struct plan *plan, uint32_t inode, struct storm_error *error);
/* Whether a life of the inode begins or ends with the plan. */
bool plan_has_reborn(const struct plan *plan, uint32_t inode);
/* Whether more must be written before the inodes that it touches are sound. */
bool plan_is_torn(const struct plan *plan);
/* What the plan has to tell stays valid. */
void plan_apply(struct plan *plan, struct model *model);
void plan_clear(struct plan *plan);
