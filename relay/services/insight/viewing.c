/* Classes from the view. */
#include <string.h>
#include <sys/stat.h>

#include <storm/view.h>

#include "births.h"
#include "revision.h"
#include "source.h"
#include "split.h"

/* Hints are not worth keeping a guest waiting. What takes longer is indexed
 * while it works, or with indexing=quick not at all. */
#define OPEN_MS 2000
#define QUICK_MS 500
#define TOO_SLOW                                                               \
    "it is slow to index; add the service insight to do that anyway"
#define VERDICT_BITS 10
#define MAX_NAMES 64 /* The hard links of a file that overrides look at. */
#define STREAMS 8

/* The override that a file has, for as long as the view's naming lasts. */
struct verdict {
    struct storm_file file;
    uint64_t naming;
    const struct override *override;
};

/* Fresh writes that follow one another, and so may be of one file. */
struct stream {
    uint64_t end, length;
};

struct viewing {
    struct means *means;
    struct storm_view *view;
    struct revision *revision;
    struct births births;
    struct verdict verdicts[1 << VERDICT_BITS];
    struct stream streams[STREAMS];
    unsigned next_stream;
};

/* ---- What is at an offset ---- */

struct finding {
    struct mark mark;
    uint64_t end;
    uint32_t use; /* enum storm_use. The target of a link is metadata. */
};

static const struct override *look_up_names(struct viewing *viewing,
                                            struct storm_file file)
{
    const struct override *first = NULL;
    char path[STORM_PATH_ROOM];

    for (size_t i = 0; i < MAX_NAMES; i++) {
        if (storm_view_path(viewing->view, file, i, path, sizeof path) < 0)
            break;

        const struct override *override =
            rulebook_find(&viewing->means->rulebook, path);

        if (override && (!first || override < first))
            first = override;
    }
    return first;
}

static const struct override *override_of(struct viewing *viewing,
                                          struct storm_file file)
{
    if (!viewing->means->rulebook.count)
        return NULL;

    uint32_t hash = (file.inode ^ file.filesystem << 24) * UINT32_C(0x9e3779b1);
    struct verdict *verdict = &viewing->verdicts[hash >> (32 - VERDICT_BITS)];
    uint64_t naming = storm_view_naming(viewing->view);

    if (verdict->naming != naming || memcmp(&verdict->file, &file, sizeof file))
        *verdict = (struct verdict){file, naming, look_up_names(viewing, file)};
    return verdict->override;
}

/* The size on the disk lags behind a write to blocks that are only reserved. */
static struct mark mark_file(struct viewing *viewing,
                             const struct storm_place *place, uint64_t size)
{
    const struct override *override = override_of(viewing, place->file);

    if (override)
        return (struct mark){override->io_class, 0};
    if (!place->unwritten)
        return (struct mark){class_of_size(size), 0};
    return (struct mark){
        class_of_size(MAX(size, place->file_offset + place->length)),
        STORM_HINT_PROVISIONAL};
}

static struct finding find(struct viewing *viewing, uint64_t offset)
{
    struct storm_place place;
    struct storm_file_info info;

    storm_view_locate(viewing->view, offset, &place);

    struct finding found = {.end = offset + place.length, .use = place.use};

    if (place.use == STORM_USE_DATA &&
        !storm_view_stat(viewing->view, place.file, &info) &&
        S_ISREG(info.mode))
        found.mark = mark_file(viewing, &place, info.size);
    else if (place.use == STORM_USE_DATA || place.use == STORM_USE_METADATA)
        found = (struct finding){
            {STORM_CLASS_METADATA, 0}, found.end, STORM_USE_METADATA};
    else if (place.use == STORM_USE_JOURNAL)
        found.mark = (struct mark){STORM_CLASS_METADATA, STORM_HINT_JOURNAL};
    return found;
}

static uint64_t judge(void *context, uint64_t offset, struct mark *mark)
{
    struct finding found = find(context, offset);

    *mark = found.mark;
    return found.end;
}

/* ---- Fresh data: no commit has named its file yet ---- */

/* Zeroes fill the last block of a file. */
static bool ends_file(const uint8_t *block)
{
    static const uint8_t zeroes[16];

    return !memcmp(block + GRAIN - sizeof zeroes, zeroes, sizeof zeroes) &&
           memcmp(block, zeroes, sizeof zeroes);
}

static struct stream *stream_at(struct viewing *viewing, uint64_t offset)
{
    for (size_t i = 0; i < STREAMS; i++)
        if (viewing->streams[i].end == offset)
            return &viewing->streams[i];

    struct stream *oldest = &viewing->streams[viewing->next_stream++ % STREAMS];

    oldest->length = 0;
    return oldest;
}

/* By the longest file that the write may be part of, so far. */
static uint32_t guess_class(struct viewing *viewing, const uint8_t *data,
                            uint64_t start, uint64_t end)
{
    struct stream *stream = stream_at(viewing, start);
    uint64_t longest = 0;

    for (uint64_t at = 0; at + GRAIN <= end - start; at += GRAIN) {
        stream->length += GRAIN;
        longest = MAX(longest, stream->length);
        if (ends_file(data + at))
            stream->length = 0;
    }
    stream->end = end;
    return class_of_size(longest);
}

/* ---- Requests ---- */

static bool is_timed(uint32_t use, struct mark mark)
{
    if (use == STORM_USE_UNKNOWN)
        return mark.io_class != STORM_CLASS_METADATA;
    return use == STORM_USE_DATA || use == STORM_USE_FREE;
}

static uint64_t mark_request(void *context, const struct storm_io *io,
                             uint64_t offset, struct mark *mark)
{
    struct viewing *viewing = context;
    struct tally *tally = &viewing->means->tally;
    struct finding found = find(viewing, offset);
    uint64_t end = MIN(roundup(found.end, GRAIN), io->offset + io->length);
    bool is_write = io->op == STORM_WRITE;

    *mark = is_marked(io) ? mark_of(io) : found.mark;
    if (!is_marked(io) && found.use == STORM_USE_FREE) {
        mark->hints = STORM_HINT_PROVISIONAL;
        if (is_write)
            mark->io_class = guess_class(
                viewing, (uint8_t *)io->data + (offset - io->offset), offset,
                end);
    }
    if (is_write && !is_marked(io) && mark->hints & STORM_HINT_PROVISIONAL)
        tally->provisional += end - offset;
    else
        tally_count(tally, io->op, *mark, end - offset);
    if (is_write && is_timed(found.use, *mark))
        births_write(&viewing->births, offset, end, storm_now());
    return end;
}

static void forward(void *context, struct storm_io *io)
{
    storm_view_submit(((struct viewing *)context)->view, io);
}

static void submit_piece(void *context, struct storm_io *io,
                         storm_done_fn *done, void *done_context)
{
    storm_view_send(((struct viewing *)context)->view, io, done, done_context);
}

static void viewing_submit(void *self, struct storm_io *io)
{
    static const struct splitter splitter = {mark_request, forward,
                                             submit_piece};
    struct viewing *viewing = self;

    if (io->op == STORM_READ || io->op == STORM_WRITE) {
        split_submit(&splitter, viewing, io);
        return;
    }
    births_end(&viewing->births, io->offset, io->offset + io->length,
               io->op == STORM_DISCARD ? DELETED : OVERWRITTEN, storm_now());
    forward(viewing, io);
}

/* ---- What the view tells ---- */

static int revise_extent(void *context, const struct storm_extent *extent)
{
    struct viewing *viewing = context;

    if (!extent->unwritten)
        revision_add(viewing->revision, extent->volume_offset, extent->length);
    return 0;
}

static int revise_file(void *context, struct storm_file file)
{
    struct viewing *viewing = context;

    storm_view_extents(viewing->view, file, revise_extent, viewing);
    return 0;
}

/* A file that lives on under other names may have another override. */
static void changed(void *context, const struct storm_change *change)
{
    struct viewing *viewing = context;
    const struct rulebook *rulebook = &viewing->means->rulebook;

    if (!change->before || !change->after || change->kind == STORM_TRUNCATE ||
        change->kind == STORM_ATTR)
        return;
    if (S_ISDIR(change->after->mode)) {
        if (change->old_path &&
            rulebook_tells_apart(rulebook, change->old_path, change->path))
            storm_view_descend(viewing->view, change->file, revise_file,
                               viewing);
    } else if (rulebook_find(rulebook, change->path) !=
               (change->old_path ? rulebook_find(rulebook, change->old_path)
                                 : NULL)) {
        revise_file(viewing, change->file);
    }
}

static void resized(void *context, struct storm_file file, uint64_t before,
                    uint64_t after)
{
    if (class_of_size(before) != class_of_size(after))
        revise_file(context, file);
}

static void released(void *context, uint64_t offset, uint64_t length,
                     bool is_deleted)
{
    struct viewing *viewing = context;

    births_end(&viewing->births, offset, offset + length,
               is_deleted ? DELETED : TRUNCATED, storm_now());
    revision_add(viewing->revision, offset, length);
}

static void claimed(void *context, uint64_t offset, uint64_t length)
{
    struct viewing *viewing = context;
    uint64_t end =
        MIN(offset + length, storm_disk_geometry(viewing->means->below)->size);

    revision_add(viewing->revision, offset, length);
    while (offset < end) {
        struct finding found = find(viewing, offset);

        found.end = MIN(found.end, end);
        if (found.use == STORM_USE_DATA)
            tally_settle(&viewing->means->tally, found.mark.io_class,
                         found.end - offset);
        else
            births_forget(&viewing->births, offset, found.end);
        offset = found.end;
    }
}

static void reindexed(void *context)
{
    revision_add_all(((struct viewing *)context)->revision);
}

static void updated(void *context)
{
    revision_advance(((struct viewing *)context)->revision);
}

/* ---- Life ---- */

static void *viewing_create(struct means *means)
{
    const struct storm_observer observer = {
        .size = sizeof observer,
        .changed = means->rulebook.count ? changed : NULL,
        .resized = resized,
        .released = released,
        .claimed = claimed,
        .reindexed = reindexed,
        .updated = updated,
    };
    struct viewing *viewing = new_table(1, sizeof *viewing);

    viewing->means = means;
    viewing->view = storm_view_create(means->stage, &observer, viewing);
    storm_view_limit(viewing->view, means->memory,
                     means->is_quick ? QUICK_MS : OPEN_MS,
                     means->is_quick ? TOO_SLOW : NULL);
    viewing->revision = revision_new(&means->late, judge, viewing);
    viewing->births.tally = &means->tally;
    return viewing;
}

static int viewing_open(void *self, struct storm_error *error)
{
    struct viewing *viewing = self;

    births_cover(&viewing->births,
                 storm_disk_geometry(viewing->means->below)->size);
    return storm_view_open(viewing->view, error);
}

static void viewing_start(void *self)
{
    storm_view_start(((struct viewing *)self)->view);
}

static void viewing_resize(void *self)
{
    struct viewing *viewing = self;

    births_cover(&viewing->births,
                 storm_disk_geometry(viewing->means->below)->size);
    storm_view_resize(viewing->view);
}

static void viewing_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct viewing *viewing = self;

    revision_stop(viewing->revision);
    storm_view_quiesce(viewing->view, done, context);
}

static void viewing_status(void *self, struct storm_report *report)
{
    struct viewing *viewing = self;
    const struct births *births = &viewing->births;
    uint64_t pending =
        revision_pending(viewing->revision) + viewing->means->late.open;

    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("late_pending", pending),
                     STORM_NUMBER("live_bytes", births->live * births->span),
                     STORM_NUMBER("sampling", births->span / GRAIN),
                     STORM_NUMBER("memory_limit", viewing->means->memory)));
    storm_view_status(viewing->view, report);
}

static void viewing_destroy(void *self)
{
    struct viewing *viewing = self;

    storm_view_destroy(viewing->view);
    revision_free(viewing->revision);
    births_free(&viewing->births);
    free(viewing);
}

const struct source view_source = {
    .create = viewing_create,
    .open = viewing_open,
    .start = viewing_start,
    .submit = viewing_submit,
    .resize = viewing_resize,
    .quiesce = viewing_quiesce,
    .status = viewing_status,
    .destroy = viewing_destroy,
};
