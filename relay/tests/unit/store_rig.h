/* A store on one disk in memory, for tests that run on a fiber. */
#pragma once

#include "check.h"
#include "core/disk.h"
#include "store/fiber.h"
#include "store/store.h"

#define BLOCK 4096u
#define DISK_SIZE (6u << 20)

struct rig {
    struct storm_disk disk;
    uint8_t *image;
    struct store_config config;
    struct store *store;
    struct store_volume *main;
    struct storm_error error;

    const uint8_t *slow_block; /* The next read of it is held. */
    struct storm_io *held;
    uint64_t first_super; /* The offset of the first superblock written. */
    int (*fault)(const struct storm_io *io); /* May give it an error. */
};

/* A request that nobody waits for yet. */
struct job {
    struct storm_io *io;
    struct errands errands;
};

static inline void rig_carry_out(struct rig *rig, struct storm_io *io)
{
    if (io->op == STORM_READ)
        memcpy(io->data, rig->image + io->offset, io->length);
    else if (io->op == STORM_WRITE)
        memcpy(rig->image + io->offset, io->data, io->length);
    else if (io->op != STORM_FLUSH)
        memset(rig->image + io->offset, 0, io->length);
    storm_io_complete(io, 0);
}

static inline bool writes_superblock(const struct storm_io *io)
{
    return io->op == STORM_WRITE && !memcmp(io->data, "StorMsup", 8);
}

static inline void rig_submit(struct storm_disk *disk, struct storm_io *io)
{
    struct rig *rig = (struct rig *)disk;
    int err = rig->fault ? rig->fault(io) : 0;

    if (writes_superblock(io) && !rig->first_super)
        rig->first_super = io->offset;
    if (err < 0) {
        storm_io_complete(io, err);
    } else if (io->op == STORM_READ &&
               rig->image + io->offset == rig->slow_block) {
        rig->slow_block = NULL;
        rig->held = io;
    } else {
        rig_carry_out(rig, io);
    }
}

/* ---- Its life ---- */

/* With a blank disk, or a copy of another's as it is now. No checkpoint comes
 * unasked, and a node is soon out of the cache. */
static inline void rig_init(struct rig *rig, const struct rig *original)
{
    *rig = (struct rig){
        .disk.geometry = {DISK_SIZE, 512, STORM_CAN_DISCARD},
        .disk.can_zero = true,
        .disk.submit = rig_submit,
        .image = calloc(DISK_SIZE, 1),
        .config.pool = {.timeout_ms = 600000, .patience_ms = 600000},
        .config.limits = {.cached_nodes = 1,
                          .discard_rows = 1,
                          .idle_ms = 600000},
    };
    if (original)
        memcpy(rig->image, original->image, DISK_SIZE);
}

static inline struct store_volume *rig_attach(struct rig *rig, const char *name)
{
    struct store_volume *volume;

    CHECK(!store_attach(rig->store, name, &volume, &rig->error));
    return volume;
}

static inline void rig_make_store(struct rig *rig)
{
    rig->store = store_new(&rig->config);
    pool_add_disk(store_pool(rig->store), &rig->disk);
}

static inline void rig_format(struct rig *rig, uint64_t size)
{
    struct pool_shape shape = {.block_size = BLOCK, .ring_size = 16 * BLOCK};

    rig_make_store(rig);
    CHECK(!store_format(rig->store, &shape, size, 0, &rig->error));
    rig->main = rig_attach(rig, STORE_FIRST_VOLUME);
}

static inline int rig_close(struct rig *rig)
{
    struct storm_error error;

    if (rig->main)
        store_detach(rig->main);
    rig->main = NULL;

    int err = store_close(rig->store, &error);
    store_free(rig->store);
    return err;
}

static inline int rig_open(struct rig *rig, unsigned flags)
{
    rig_make_store(rig);

    int err = store_open(rig->store, flags, &rig->error);
    if (err < 0)
        rig_close(rig);
    else
        rig->main = rig_attach(rig, STORE_FIRST_VOLUME);
    return err;
}

static inline struct store_status rig_status(const struct rig *rig)
{
    struct store_status status;

    store_status(rig->store, &status);
    return status;
}

/* Sees that nothing is damaged, and frees it. */
static inline void rig_end(struct rig *rig)
{
    struct store_findings found;

    CHECK(!store_check(rig->store, &found, NULL, NULL, &rig->error));
    CHECK(!found.lost_blocks && !found.damaged_blocks && !found.stray_blocks);
    CHECK(!rig_close(rig));
    free(rig->image);
}

/* ---- Requests. A block's content is one byte, repeated. ---- */

static inline void job_done(void *errands, struct storm_io *io, int err)
{
    errand_done(errands, err);
}

static inline void job_start(struct job *job, struct store_volume *volume,
                             enum storm_op op, uint64_t offset, uint64_t length,
                             int byte)
{
    *job = (struct job){storm_io_new(op, offset, length, NULL), {0}};
    if (op == STORM_WRITE)
        memset(job->io->data, byte, length);
    store_submit(volume, job->io, job_done, errand_begin(&job->errands));
}

/* The byte that a read found, or 0, or an error. */
static inline int job_wait(struct job *job)
{
    int result = errands_wait(&job->errands);
    const uint8_t *data = job->io->data;

    if (!result && job->io->op == STORM_READ) {
        CHECK(!memcmp(data, data + 1, job->io->length - 1));
        result = data[0];
    }
    storm_io_free(job->io);
    return result;
}

static inline int run(struct store_volume *volume, enum storm_op op,
                      uint64_t block, uint64_t count, int byte)
{
    struct job job;

    job_start(&job, volume, op, block * BLOCK, count * BLOCK, byte);
    return job_wait(&job);
}

static inline int get(struct store_volume *volume, uint64_t block)
{
    return run(volume, STORM_READ, block, 1, 0);
}

static inline int put(struct store_volume *volume, uint64_t block, int byte)
{
    return run(volume, STORM_WRITE, block, 1, byte);
}

/* ---- Finding things on the disk ---- */

static inline void note_pointer(void *found, uint64_t block,
                                struct pointer pointer)
{
    *(struct pointer *)found = pointer;
}

static inline struct pointer rig_pointer(struct rig *rig, uint64_t block)
{
    struct pointer pointer = {0};

    CHECK(!store_locate(rig->main, block, 1, note_pointer, &pointer,
                        &rig->error));
    CHECK(pointer.address);
    return pointer;
}

/* The one place that has these bytes, at a multiple of step. */
static inline uint8_t *rig_find(struct rig *rig, const void *bytes,
                                size_t length, size_t step)
{
    uint8_t *found = NULL;

    for (uint8_t *at = rig->image; at + length <= rig->image + DISK_SIZE;
         at += step) {
        if (*at == *(const uint8_t *)bytes && !memcmp(at, bytes, length)) {
            CHECK(!found);
            found = at;
        }
    }
    CHECK(found);
    return found;
}

static inline uint8_t *rig_find_data(struct rig *rig, int byte)
{
    uint8_t block[BLOCK];

    return rig_find(rig, memset(block, byte, BLOCK), BLOCK, BLOCK);
}
