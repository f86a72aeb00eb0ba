/* What a service needs to keep other versions of its volume, and to see the
 * guest's data from below a transform. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/blame.h"
#include "core/stack.h"
#include "core/util.h"

struct further_disk {
    struct storm_disk disk;
    void (*submit)(void *context, struct storm_io *io);
    void *context;
};

static void set_label(struct storm_disk *disk, const char *label)
{
    if (strlen(label) >= sizeof disk->label)
        misuse("a label", "it does not fit STORM_LABEL_SIZE");
    strcpy(disk->label, label);
}

void storm_stage_label(struct storm_stage *stage, const char *label)
{
    REQUIRE(!stage->started, "it is only for before start");
    set_label(&stage->disk, label);
}

int storm_stage_stop(struct storm_stage *stage, struct storm_error *error)
{
    REQUIRE_LOOP();
    BLAME(NULL);

    return stage->stack->stop(stage->stack, error);
}

/* ---- Further disks ---- */

static void submit_to_further(struct storm_disk *disk, struct storm_io *io)
{
    struct further_disk *further = CONTAINER(disk, struct further_disk, disk);

    further->submit(further->context, io);
}

struct storm_disk *storm_disk_new(struct storm_stage *stage,
                                  const struct storm_geometry *geometry,
                                  const char *label,
                                  void (*submit)(void *, struct storm_io *),
                                  void *context)
{
    struct further_disk *further = NEW(struct further_disk);

    *further = (struct further_disk){
        .disk = {.geometry = *geometry,
                 .service = stage->service.name,
                 .can_zero = stage->service.ops & STORM_OP_BIT(STORM_ZERO),
                 .can_classify = stage->disk.can_classify,
                 .submit = submit_to_further},
        .submit = submit,
        .context = context,
    };
    if (!(stage->service.ops & STORM_OP_BIT(STORM_DISCARD)))
        further->disk.geometry.flags &= ~STORM_CAN_DISCARD;
    set_label(&further->disk, label);
    return &further->disk;
}

void storm_disk_grow(struct storm_disk *disk, uint64_t size)
{
    REQUIRE_LOOP();
    REQUIRE(disk->submit == submit_to_further, "it is not from storm_disk_new");
    BLAME(NULL);

    disk_grow(disk, size);
}

void storm_disk_free(struct storm_disk *disk)
{
    REQUIRE(disk->submit == submit_to_further, "it is not from storm_disk_new");
    free(CONTAINER(disk, struct further_disk, disk));
}

/* ---- Plaintext ---- */

struct plaintext_read {
    struct stack *stack;
    struct storm_io *io;
};

void storm_stage_keep_order(struct storm_stage *stage, uint64_t shift)
{
    stage->keeps_order = true;
    stage->shift = shift;
}

static void plaintext_was_read(void *context, struct storm_io *clone, int err)
{
    struct plaintext_read *read = context;

    storm_io_free(clone);
    storm_io_complete(read->io, err);
    stack_end_read(read->stack);
    free(read);
}

static void read_plaintext(void *context, struct storm_io *io)
{
    struct storm_stage *top = context;
    struct stack *stack = top->stack;

    if (stack->quiet) {
        storm_io_complete(io, -ECANCELED);
        return;
    }

    struct plaintext_read *read = NEW(struct plaintext_read);
    *read = (struct plaintext_read){stack, io};
    stack->plaintext_reads++;
    storm_io_submit(&top->disk, storm_io_clone(io, false), plaintext_was_read,
                    read);
}

void storm_stage_plaintext(struct storm_stage *stage,
                           struct storm_plaintext *plaintext)
{
    char *names = plaintext->transforms;
    struct storm_stage *top = stage;

    *plaintext = (struct storm_plaintext){.is_in_order = true};
    for (struct storm_stage *at = stage->stack->stages; at < stage; at++) {
        size_t used = strlen(names);

        if (!(at->service.traits & STORM_TRANSFORMS))
            continue;
        top = MIN(top, at);
        plaintext->is_in_order &= at->keeps_order;
        plaintext->shift += at->shift;
        snprintf(names + used, sizeof plaintext->transforms - used, "%s%s",
                 used ? "," : "", at->service.name);
    }

    struct storm_geometry geometry = top->disk.geometry;
    geometry.flags = STORM_READ_ONLY;
    plaintext->disk = storm_disk_new(stage, &geometry, "", read_plaintext, top);
}
