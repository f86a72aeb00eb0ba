/* Anything that takes block requests: a service's upper side, or a leg. */
#pragma once

#include <storm/service.h>

#define DISK_HEAD_SIZE 4096

struct storm_disk {
    struct storm_geometry geometry;
    const char *service; /* The name of the one that exports it, or NULL. */
    bool can_zero;       /* Otherwise STORM_ZERO arrives as writes. */
    bool can_classify;   /* Otherwise STORM_CLASSIFY goes to around, if any. */
    struct storm_disk *around;
    bool is_leg;
    char label[STORM_LABEL_SIZE];
    /* The request has been checked against the geometry. */
    void (*submit)(struct storm_disk *disk, struct storm_io *io);

    /* Set by whoever sits above the disk. */
    storm_callback_fn *grew;
    void *user;
    struct storm_gate *gate; /* Or NULL. */
    /* Unless NULL, blocking calls find the first DISK_HEAD_SIZE bytes here. */
    uint8_t *held_head;
};

/* Does nothing unless size is more than the disk has. */
void disk_grow(struct storm_disk *disk, uint64_t size);

/* Says that the maker of an open request no longer needs its result. From then
 * on, storm_io_is_aborted holds for it. */
void io_abandon(struct storm_io *io);
/* Adds one to storm_cache_losses. */
void io_note_cache_loss(void);
