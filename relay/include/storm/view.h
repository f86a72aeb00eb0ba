/* The view: a live map from the blocks of a volume to the files in them.
 *
 * A service creates one, and passes its requests through it. The view finds the
 * ext2, ext3 and ext4 file systems on the disk below, indexes them, and follows
 * the metadata that is written from then on. It never writes, and never fails a
 * request. What it cannot see is a gap.
 *
 * The rules of storm/service.h hold here too. Everything runs on the loop
 * unless it says otherwise. Paths are bytes, and start at the root of their
 * file system.
 *
 * A struct that the caller provides, or that is passed by value, never grows:
 * storm_file, storm_file_info and storm_place. The others may, at the end. Any
 * enum may gain members; pass over what you do not know.
 */
#pragma once

#include <storm/service.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct storm_view;

/* ---- Files ---- */

/* Room for any path, with its NUL. In a longer one, "/..." stands for the
 * directories nearest the root. "/?INODE" stands for a directory whose own name
 * is not known. */
#define STORM_PATH_ROOM 8192

/* One life of one inode. An inode of 0 is no file. */
struct storm_file {
    uint32_t filesystem; /* Counts from 0; see storm_view_filesystem. */
    uint32_t inode;
    uint32_t generation;
};

struct storm_file_info {
    uint64_t size;
    int64_t mtime; /* Seconds since 1970, by the guest's clock. */
    uint32_t mode, uid, gid, links;
    uint32_t flags; /* As lsattr shows them. */
    uint32_t mtime_ns;
};

/* A run of a file's content that is in one piece on the volume. */
struct storm_extent {
    uint64_t file_offset, volume_offset, length;
    bool unwritten; /* Allocated, but reads as zeroes. */
};

enum storm_use {
    STORM_USE_UNKNOWN, /* Outside every file system that is followed. */
    STORM_USE_FREE,
    STORM_USE_DATA,
    STORM_USE_METADATA,
    STORM_USE_JOURNAL,
};

/* What the volume holds from some offset on, as of the last commit. */
struct storm_place {
    uint32_t use;    /* enum storm_use */
    uint64_t length; /* The answer holds at least this far. */
    /* Whose data it is. Metadata may have an owner too, such as a directory. */
    struct storm_file file;
    uint64_t file_offset;
    bool unwritten;
};

/* ---- What an observer is told ---- */

/* A read or write of a file's content, in whole blocks. A write is reported
 * once it is done, a read once it is asked for. */
struct storm_access {
    uint32_t op; /* STORM_READ, STORM_WRITE or STORM_ZERO */
    struct storm_file file;
    uint64_t file_offset, length;
    uint64_t volume_offset; /* 0 for content that is kept in the inode. */
    /* The blocks were not the file's when they were written. Such a write is
     * reported with the commit that gives them to it. */
    bool fresh;
};

enum storm_change_kind {
    STORM_CREATE, /* A name appeared: of a new file, or a further link. */
    STORM_DELETE, /* A name went. */
    STORM_RENAME,
    /* It shrank, grew with no write, or had blocks cut out or shifted. */
    STORM_TRUNCATE,
    STORM_ATTR,
};

enum storm_attribute {
    STORM_ATTR_MODE = 1 << 0,
    STORM_ATTR_OWNER = 1 << 1,
    STORM_ATTR_GROUP = 1 << 2,
    STORM_ATTR_FLAGS = 1 << 3,
    STORM_ATTR_XATTR = 1 << 4, /* Extended attributes, and so ACLs. */
    STORM_ATTR_MTIME = 1 << 5, /* It was set back or ahead, as no write does. */
};

/* The net effect of a commit on one name or file. Those of a commit come in
 * this order: deletions, with the paths from before the commit; renames;
 * creations; then the rest. A rename has a path from before and one from after.
 * A rename over a file is that file's deletion, and a rename. */
struct storm_change {
    uint32_t kind; /* enum storm_change_kind */
    struct storm_file file;
    const char *path;
    const char *old_path; /* Of a rename, else NULL. */
    /* NULL if the file did not exist before, or is gone after. */
    const struct storm_file_info *before, *after;
    const char *target; /* Of a new symbolic link, else NULL. */
    /* Where its first block is on the volume, before and after. 0 if it has
     * none, or that is unwritten. */
    uint64_t old_start, new_start;
    uint32_t attributes; /* What STORM_ATTR changed: enum storm_attribute. */
    bool is_on_disk;     /* False in a review that its commit waits for. */
};

/* Something that the view cannot see, or did not see. */
struct storm_gap {
    const char *reason;     /* One word; see the manual. */
    const char *message;    /* A sentence for people. */
    const char *filesystem; /* Its name, or "volume". */
};

/* Each is optional. What they are given lasts for the call. They may ask the
 * view questions. */
struct storm_observer {
    uint32_t size; /* sizeof(struct storm_observer), as compiled. */

    /* Shows the changes of a journal commit before the write that commits them
     * goes to the disk. That write waits for storm_view_proceed, which may be
     * called at once or much later; until then the changes stay valid, and the
     * view answers as of before them. Metadata that was written in place is
     * reviewed too, but is on the disk by then. A commit whose write fails, or
     * is aborted, is reviewed again when that is repeated. One that carries
     * content (see storm_view_carried) is reviewed even if it has no changes.
     */
    void (*review)(void *context, const struct storm_change *const *changes,
                   size_t count);
    /* The commit is on the disk, and in the view. */
    void (*changed)(void *context, const struct storm_change *change);
    /* The fresh writes of a commit come after its changes. */
    void (*accessed)(void *context, const struct storm_access *access);
    void (*gap)(void *context, const struct storm_gap *gap);
    /* All of a commit has been told, or the volume was indexed anew. */
    void (*updated)(void *context);

    /* For those who keep track of blocks; both come just before updated. A
     * range may have gained a new use or owner, as content that is written or
     * as metadata. Its bytes may be on the disk since before. */
    void (*claimed)(void *context, uint64_t offset, uint64_t length);
    /* Any block may have a new use, and any file a new name, untold. */
    void (*reindexed)(void *context);

    /* These come before claimed. A file or directory has lost a range of its
     * written content: because it has no name left, or else by truncation. */
    void (*released)(void *context, uint64_t offset, uint64_t length,
                     bool is_deleted);
    /* A regular file that was there before has another size. */
    void (*resized)(void *context, struct storm_file file, uint64_t before,
                    uint64_t after);
};

/* ---- Life: a service calls each from its callback of the same name ---- */

/* The observer is copied, and may be NULL. The service must take STORM_ZERO and
 * STORM_DISCARD through the view, or not at all. */
struct storm_view *storm_view_create(struct storm_stage *stage,
                                     const struct storm_observer *observer,
                                     void *context);
/* In create, for a service that can do without answers. A file system that
 * needs more than memory bytes is a gap. The open has index_ms in place of 20
 * s. With an excuse, so has every later indexing, and what takes longer is not
 * indexed in the background: it is a gap, with that text, which is borrowed. */
void storm_view_limit(struct storm_view *view, uint64_t memory,
                      uint32_t index_ms, const char *excuse);
/* Worker. Builds the index. What it cannot read is a gap, told at start; so is
 * what is not done in 20 s, until it has been indexed in the background. */
int storm_view_open(struct storm_view *view, struct storm_error *error);
void storm_view_start(struct storm_view *view);
/* In place of storm_io_forward. */
void storm_view_submit(struct storm_view *view, struct storm_io *io);
/* Leaves it to the service to call storm_stage_grow. */
void storm_view_resize(struct storm_view *view);
/* It waits for a review that is open. */
void storm_view_quiesce(struct storm_view *view, storm_callback_fn *done,
                        void *context);
/* Adds coverage (full, partial or none), coverage_reason, filesystems, files,
 * memory, index_ms, commits, and settled: 1 if all that was written is in the
 * view. */
void storm_view_status(struct storm_view *view, struct storm_report *report);
void storm_view_destroy(struct storm_view *view);

/* In place of storm_io_submit, for a service that needs the result. */
void storm_view_send(struct storm_view *view, struct storm_io *io,
                     storm_done_fn *done, void *context);
/* Ends a review, and lets the commit go to the disk. */
void storm_view_proceed(struct storm_view *view);

/* ---- Questions. None does I/O. ---- */

enum storm_condition {
    STORM_VIEW_SOUND,
    STORM_VIEW_INDEXING, /* Its answers are out of date until reindexed. */
    STORM_VIEW_DAMAGED,  /* A file system is, or cannot be read. */
    /* The write of a commit was aborted, and may be on the disk all the same.
     * The view answers as of before it, until it is sent again or replayed. */
    STORM_VIEW_UNSURE,
};

enum storm_condition storm_view_condition(struct storm_view *view);
void storm_view_locate(struct storm_view *view, uint64_t offset,
                       struct storm_place *place);
/* Where the bytes that belong at offset can be read: there, or in the journal
 * if they have not been written home yet. In a review, that includes what the
 * commit carries. The answer holds to the end of the block. */
uint64_t storm_view_current(struct storm_view *view, uint64_t offset);
/* "volume", "partition 2" or "VG/LV"; NULL past the last. */
const char *storm_view_filesystem(struct storm_view *view, uint32_t filesystem);
/* Where its superblock is on the volume. -ENOENT if it is not followed. */
int storm_view_superblock(struct storm_view *view, uint32_t filesystem,
                          uint64_t *offset);
/* Follows no symbolic link. Takes time in proportion to the directories on the
 * way, so it is not for every request. -ENOENT if there is no such file. */
int storm_view_find(struct storm_view *view, uint32_t filesystem,
                    const char *path, struct storm_file *file);
/* -ENOENT if that life of the inode is over. */
int storm_view_stat(struct storm_view *view, struct storm_file file,
                    struct storm_file_info *info);
/* The index'th name of a file, which has several if it has hard links. Returns
 * the length of the path, -ENOENT past the last, or -ERANGE. */
int storm_view_path(struct storm_view *view, struct storm_file file,
                    size_t index, char *path, size_t room);
/* Changes whenever the path of an existing file may have: for those who
 * remember a verdict for each file. */
uint64_t storm_view_naming(struct storm_view *view);

/* A visit that returns other than 0 ends the walk, which returns that. */
typedef int storm_name_fn(void *context, const char *path,
                          struct storm_file file);
typedef int storm_file_fn(void *context, struct storm_file file);
typedef int storm_extent_fn(void *context, const struct storm_extent *extent);
typedef int storm_block_fn(void *context, uint64_t offset, const void *data,
                           size_t length);

/* Visits every name in a file system, "/" too, in no order. */
int storm_view_walk(struct storm_view *view, uint32_t filesystem,
                    storm_name_fn *visit, void *context);
/* Visits all that lies beneath a directory, each file once, in no order. */
int storm_view_descend(struct storm_view *view, struct storm_file directory,
                       storm_file_fn *visit, void *context);
/* Visits the extents of a file or directory, in the order of its content.
 * Neighbours are not always joined. */
int storm_view_extents(struct storm_view *view, struct storm_file file,
                       storm_extent_fn *visit, void *context);
/* In a review. Visits the new content that the commit carries, as it does with
 * data=journal, for blocks that files had before it; but only within its first
 * 32 MiB. The data lasts as long as the review. */
int storm_view_carried(struct storm_view *view, storm_block_fn *visit,
                       void *context);

/* ---- Any disk, with no view ---- */

/* What tells a file system from another, and from itself at another time. */
struct storm_identity {
    const char *name; /* As storm_view_filesystem gives it. */
    uint8_t uuid[16];
    bool has_journal;     /* One that could be read. */
    uint32_t next_commit; /* Its number, which wraps around. */
};

typedef void storm_identity_fn(void *context,
                               const struct storm_identity *identity);

/* Worker. Visits each ext2, ext3 and ext4 file system on a disk. It reads the
 * part of each journal that is in use. Fails only if a read does. */
int storm_view_identify(struct storm_disk *disk, storm_identity_fn *visit,
                        void *context, struct storm_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
