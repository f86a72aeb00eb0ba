#include "reads.h"

#include <errno.h>

#include "copies.h"
#include "mend.h"
#include "parts.h"
#include "request.h"

/* Each has up to 1 MiB for every copy. */
#define MAX_MENDS 12

static void try_read(struct request *request);

static bool is_unreconciled(const struct request *request)
{
    return grains_touch(&request->volume->unreconciled, request->io->offset,
                        request->io->length);
}

/* ---- Reconciling first ---- */

static void mended(void *context, int err)
{
    struct request *request = context;

    request->mend = NULL;
    request_resume(request);
    if (err == -EIO)
        request_end(request, err);
    else
        request_lock(request, try_read);
}

static void disown_mend(struct request *request)
{
    if (request->mend)
        mend_disown(request->mend);
}

static void await_mend(struct request *request)
{
    request_hold(request, await_mend);
}

static void reconcile(struct request *request)
{
    struct volume *volume = request->volume;
    const struct storm_io *io = request->io;

    if (!is_unreconciled(request)) {
        request_lock(request, try_read);
    } else if (!mend_is_possible(volume) || volume->open_mends >= MAX_MENDS) {
        request_hold(request, reconcile);
    } else {
        request->give_up = disown_mend;
        await_mend(request);
        request->mend = mend_start(
            volume, grains_next(&volume->unreconciled, io->offset, io->length),
            mended, request);
    }
}

/* ---- Reading ---- */

static void read_returned(void *context, struct copy *reader,
                          const struct storm_io *io, int err)
{
    struct request *request = context;

    request_note(request, reader, err);
    if (err < 0) {
        try_read(request);
        return;
    }
    /* Its rebuild writes the range, which may cure it. */
    EACH_COPY(copy, request->volume, request_failed_by(request)) {
        grains_add(&copy->missed, io->offset, io->length);
        copy_drop_for(copy, STORM_READ, request->answers[copy->index].err);
    }
    reader->reads++;
    request_end(request, 0);
}

static void try_read(struct request *request)
{
    struct volume *volume = request->volume;
    uint32_t trusted = volume_copies(volume, COPY_TRUSTED);
    uint32_t untried = trusted & ~request_failed_by(request);

    if (!volume_is_live(volume) || !volume_drops_are_durable(volume)) {
        request_hold(request, try_read);
        return;
    }
    if (!untried) {
        /* Unless a suspect turns out to be the better copy. */
        if (volume_copies(volume, COPY_SUSPECT))
            request_hold(request, try_read);
        else
            request_end(request, request_error(request, trusted));
        return;
    }
    if (is_unreconciled(request)) {
        if (!volume_is_read_only(volume)) {
            request_unlock(request);
            reconcile(request);
            return;
        }
        untried &= -untried; /* Always the first, so that reads agree. */
    }
    request->open_parts++;
    part_send(parts_choose_reader(volume, untried),
              storm_io_clone(request->io, false), read_returned, request);
}

void reads_submit(struct volume *volume, struct storm_io *io)
{
    request_lock(request_new(volume, io), try_read);
}
