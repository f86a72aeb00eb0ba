/* What is known of one file system: its inodes, names and runs of blocks.
 *
 * Only plan_apply changes a model. So the loop can answer questions from it
 * while a worker draws up the next plan.
 */
#pragma once

#include <storm/view.h>

#include "view/lookup.h"
#include "view/model/runs.h"

#define ROOT_INODE 2

/* One that is not in use has a mode of 0, but may be named all the same. */
struct inode {
    uint64_t size;
    uint32_t mtime, mtime_extra; /* As on the disk. */
    uint32_t ctime;              /* A digest of it. */
    uint32_t sectors;            /* The low half of its i_blocks. */
    uint32_t generation;
    uint32_t birth; /* Tells lives apart where generations are all 0. */
    uint32_t uid, gid, flags;
    uint32_t xattrs;      /* A digest of its extended attributes. */
    uint32_t content;     /* A digest of content that is kept in the inode. */
    uint32_t fingerprint; /* Of its bytes in the last full commit, or 0. */
    uint32_t runs, names; /* The first of each list. */
    uint16_t mode, links;
};

/* A directory keeps its entries in sheets: mostly, a sheet is a block, and has
 * that block's number in the directory. */
#define SHEET_INLINE UINT32_MAX      /* Those in the inode. */
#define SHEET_LOOSE (UINT32_MAX - 1) /* Those known from fast commits. */

struct entry {
    uint32_t inode, parent;
    const char *text; /* Has no NUL at the end. */
    uint16_t offset;  /* In its sheet. */
    uint8_t length;
    bool encrypted;
};

/* An entry, as the model keeps it. */
struct name {
    uint32_t inode, parent;
    uint32_t next;  /* In its sheet, in order of offset. */
    uint32_t alias; /* The next name of the same inode. */
    uint16_t offset;
    uint8_t length;
    bool encrypted;
    char text[];
};

/* Inodes are kept in chunks, so that one alone takes the room of many. */
#define CHUNK_INODES 32
#define MODEL_CHUNK_BYTES (CHUNK_INODES * sizeof(struct inode))

struct model {
    struct lookup chunks; /* Of inodes with neighbouring numbers. */
    struct lookup sheets; /* From sheet_key to the first name. */
    struct arena names;
    struct runs runs;
    /* Blocks in which fast commits have put it ahead of the disk, and the keys
     * of the loose sheets. */
    struct lookup foreseen, loose;
    uint64_t files; /* Inodes in use, but for the file system's own. */
};

void model_clear(struct model *model);
size_t model_memory(const struct model *model);

/* Never NULL: an inode of which nothing is known is all zeroes. */
const struct inode *model_inode(const struct model *model, uint32_t number);
bool model_has_chunk(const struct model *model, uint32_t number);
void model_set_inode(struct model *model, uint32_t number,
                     const struct inode *inode);

/* The caller links the name into its lists, and out of them. */
uint32_t model_add_name(struct model *model, const struct entry *entry);
void model_remove_name(struct model *model, uint32_t id);

/* The content at a block of a file, or 0 for a hole. */
uint32_t model_content_at(const struct model *model, const struct inode *inode,
                          uint32_t logical);

typedef VECTOR(struct run) run_vector;

/* The content of a file, in order. Free it. */
run_vector model_content(const struct model *model, const struct inode *inode);

/* The low bits of a time's extra field extend its seconds. */
#define EPOCH_BITS 2

static inline int64_t seconds_of(uint32_t time, uint32_t extra)
{
    return (int32_t)time + ((int64_t)(extra % (1 << EPOCH_BITS)) << 32);
}

static inline struct storm_file_info info_of(const struct inode *inode)
{
    return (struct storm_file_info){
        .size = inode->size,
        .mtime = seconds_of(inode->mtime, inode->mtime_extra),
        .mtime_ns = inode->mtime_extra >> EPOCH_BITS,
        .mode = inode->mode,
        .uid = inode->uid,
        .gid = inode->gid,
        .links = inode->links,
        .flags = inode->flags,
    };
}

static inline uint64_t sheet_key(uint32_t directory, uint32_t sheet)
{
    return (uint64_t)directory << 32 | sheet;
}

/* NULL for 0. */
static inline struct name *name_at(const struct model *model, uint32_t id)
{
    return id ? arena_at(&model->names, id) : NULL;
}

static inline struct entry entry_of(const struct name *name)
{
    return (struct entry){name->inode,  name->parent, name->text,
                          name->offset, name->length, name->encrypted};
}
