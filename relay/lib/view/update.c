#include "view/update.h"

#include "view/claims.h"
#include "view/traffic.h"

/* Most commits are small, and bring all the blocks that their plan needs. They
 * are planned on the loop, which is quicker than to start a worker. */
#define MAX_BLOCKS_ON_LOOP 256
#define MAX_BYTES_ON_LOOP (4u << 20)
/* Whatever keeps a plan, writes go on before an initiator gives up on them. */
#define PATIENCE_MS 20000
/* To read dirty blocks over again takes no more than a fifth of the time. */
#define REST_FACTOR 4

struct update {
    struct storm_view *view;
    struct filesystem *fs;
    enum plan_source source;
    storm_callback_fn *ready;
    size_t room;
    uint64_t began;
    struct storm_timer *patience; /* While a worker plans. */

    struct journal_commit *commit;
    struct lookup dirty;
    struct plan plan;
    bool has_plan;
    bool is_silent;
    bool may_wait, is_torn;
    bool is_lost; /* The write of its commit: */
    struct write_mark lost;
    struct storm_error error; /* Has a code if planning failed. */
    enum {
        PLANNING,
        OVERDUE, /* And still planning. */
        SHOWING, /* Within the observer's review. */
        REVIEWING,
        REVIEWED,
    } state;
};

/* ---- Planning: on the loop if it can be, else on a worker ---- */

static int add_commit(struct update *update, bool may_block)
{
    struct filesystem *fs = update->fs;

    fs->may_block = may_block;
    if (!update->commit &&
        journal_next(fs->journal, &update->commit, &update->error) < 0)
        return -update->error.code;

    const struct journal_commit *commit = update->commit;

    if (!commit)
        return 0;
    if (fs->parked)
        return storm_fail(&update->error, ESTALE, FILESYSTEM_COMMIT_LOST);
    /* The work for a fast commit grows with the files that it concerns. */
    if (!may_block &&
        (commit->fast || commit->block_count > MAX_BLOCKS_ON_LOOP))
        return -EAGAIN;
    update->plan.fast = commit->fast ? commit : NULL;
    filesystem_note_copies(fs, commit);
    for (size_t i = 0; i < commit->block_count; i++)
        plan_add_block(&update->plan, commit->blocks[i].number,
                       commit->blocks[i].data);
    return 0;
}

static int make_plan(struct update *update, bool may_block)
{
    size_t room =
        may_block ? update->room : MIN(update->room, MAX_BYTES_ON_LOOP);
    int err = 0;

    plan_clear(&update->plan);
    update->plan = filesystem_plan(update->fs, update->source, room, may_block);
    if (update->source == PLAN_COMMIT)
        err = add_commit(update, may_block);
    EACH(block, update->dirty)
        if (block->value)
            plan_add_block(&update->plan, block->key, NULL);
    if (!err && (update->commit || update->dirty.used)) {
        err = plan_make(&update->plan, &update->error);
        update->is_torn = !err && update->may_wait && !update->plan.reshapes &&
                          plan_is_torn(&update->plan);
        update->has_plan = !err && !update->is_torn;
    }
    if (!err)
        update->error.code = 0;
    return err == -EFBIG && !may_block ? -EAGAIN : err;
}

static void plan_on_worker(void *context)
{
    make_plan(context, true);
}

/* No journal can be followed while the one update is taken. */
static void lose_patience(void *context)
{
    struct update *update = context;
    struct storm_view *view = update->view;

    EACH(fs, view->volume.filesystems) {
        if (!filesystem_is_followed(*fs))
            continue;
        filesystem_make_stale(*fs, "a change took too long to work out");
        view_tell_gap(view, (struct storm_gap){"rescan", (*fs)->stale,
                                               filesystem_name(*fs)});
    }
    update->state = OVERDUE;
    update->ready(view);
}

bool update_is_overdue(const struct update *update)
{
    return update->state == OVERDUE;
}

/* ---- The review ---- */

int storm_view_carried(struct storm_view *view, storm_block_fn *visit,
                       void *context)
{
    const struct update *update = view->update;
    const struct journal_commit *commit = update ? update->commit : NULL;
    int result = 0;

    for (size_t i = 0; commit && i < commit->block_count && !result; i++) {
        const struct filesystem *fs = update->fs;
        const struct journal_block *block = &commit->blocks[i];
        const struct run *run = run_holding(&fs->model.runs, block->number);
        uint64_t size = fs->shape.block_size, offset;

        if (block->data && run && run->kind == RUN_DATA &&
            layout_map(fs->device.area, block->number * size, &offset) >= size)
            result = visit(context, offset, block->data, size);
    }
    return result;
}

static int any_block(void *context, uint64_t offset, const void *data,
                     size_t length)
{
    return 1;
}

static void planned(void *context)
{
    struct update *update = context;
    struct storm_view *view = update->view;
    const struct plan *plan = &update->plan;

    storm_timer_free(update->patience);
    if (update->has_plan && view->observer.review && !update->is_silent &&
        !update->is_lost && filesystem_is_followed(update->fs) &&
        (plan->changes.count || storm_view_carried(view, any_block, NULL))) {
        EACH(change, plan->changes)
            (*change)->is_on_disk = !view->gated;
        update->state = SHOWING;
        view->observer.review(
            view->context, (const struct storm_change *const *)plan->changes.at,
            plan->changes.count);
        if (update->state == SHOWING) {
            update->state = REVIEWING;
            return;
        }
    }
    update->state = REVIEWED;
    update->ready(view);
}

void storm_view_proceed(struct storm_view *view)
{
    struct update *update = view->update;

    if (update && update->state == SHOWING) {
        update->state = REVIEWED;
    } else if (update && update->state == REVIEWING) {
        update->state = REVIEWED;
        update->ready(view);
    }
}

bool update_may_wait(const struct storm_view *view, const struct filesystem *fs)
{
    return !filesystem_commits(fs) && !fs->is_behind && !view->is_closing &&
           STAILQ_EMPTY(&view->waiting) &&
           (!fs->torn_since ||
            storm_now() < fs->torn_since + filesystem_lag(fs));
}

void update_start(struct storm_view *view, struct filesystem *fs,
                  enum plan_source source, bool is_resent,
                  storm_callback_fn *ready)
{
    struct update *update = view->update = storm_allocate(sizeof *update);

    *update = (struct update){
        view, fs, source, ready, .room = view_room(view), .began = storm_now()};
    if (is_resent) {
        update->commit = fs->parked;
        fs->parked = NULL;
    }
    if (source == PLAN_IN_PLACE) {
        update->dirty = fs->dirty;
        update->is_silent = fs->is_behind;
        view->catching_up = fs->is_behind ? fs : NULL;
        update->may_wait = update_may_wait(view, fs);
        fs->dirty = (struct lookup){0};
        fs->first_written = 0;
        fs->is_behind = false;
        view->records_races = true;
    }
    if (source == PLAN_IN_PLACE || make_plan(update, false) == -EAGAIN) {
        update->patience = storm_timer_new(lose_patience, update);
        storm_timer_start(update->patience, PATIENCE_MS);
        storm_work(plan_on_worker, planned, update);
    } else {
        planned(update);
    }
}

bool update_has_plan(const struct update *update)
{
    return update->has_plan;
}

/* ---- A commit whose write is lost ---- */

static struct write_mark mark_of(const struct storm_io *write)
{
    return (struct write_mark){write->offset,
                               write->op == STORM_WRITE
                                   ? digest_of(0, write->data, write->length)
                                   : 0};
}

/* An initiator sends a cancelled write again. After any other failure, nobody
 * knows what the disk holds. */
void update_lose_write(struct update *update, const struct storm_io *write,
                       int err)
{
    update->is_lost = true;
    update->lost = mark_of(write);
    if (err != -ECANCELED)
        filesystem_make_stale(update->fs, "the write of a commit failed");
}

static void park(struct update *update)
{
    struct filesystem *fs = update->fs;

    fs->parked = update->commit;
    fs->parked_write = update->lost;
    fs->has_unread = false;
    update->commit = NULL;
}

bool update_is_resent(const struct filesystem *fs, const struct storm_io *write)
{
    return fs->parked && fs->parked_write.offset == write->offset &&
           fs->parked_write.digest == mark_of(write).digest;
}

/* ---- The end ---- */

static void tell_content(struct storm_view *view, struct filesystem *fs,
                         const struct plan *plan)
{
    EACH(write, plan->writes)
        traffic_tell(view, fs, *write);
    EACH(growth, plan->growths)
        if (lookup_get(&fs->overwritten, growth->file.inode) <=
            growth->file_offset)
            traffic_tell(view, fs, *growth);
    traffic_resolve(view, fs, plan);
    if (fs->overwritten.used)
        EACH(draft, plan->drafts)
            lookup_set(&fs->overwritten, (*draft)->number, 0);
}

static void tell_damage(struct storm_view *view, struct filesystem *fs,
                        const struct plan *plan)
{
    /* A kernel with no journal writes in any order, and so explains all but
     * what it has left alone for longer than its cache would. */
    bool is_excused = plan->source == PLAN_IN_PLACE && fs->is_mounted &&
                      !fs->journal &&
                      storm_now() < fs->last_written + filesystem_lag(fs);

    if (!*plan->damage || *fs->damage || is_excused)
        return;
    strcpy(fs->damage, plan->damage);
    view_tell_gap(
        view, (struct storm_gap){"damaged", fs->damage, filesystem_name(fs)});
}

static void apply(struct update *update)
{
    struct storm_view *view = update->view;
    struct filesystem *fs = update->fs;
    struct plan *plan = &update->plan;
    struct claims claims = claims_gather(view, plan);

    /* With data=journal, a commit carries content too. */
    for (size_t i = 0; update->commit && i < update->commit->block_count; i++)
        traffic_doubt_block(fs, update->commit->blocks[i].number);
    plan_apply(plan, &fs->model);
    view->cursor.name = 0;
    view->naming += plan->renames || plan->source == PLAN_IN_PLACE;
    view->commits += plan->source == PLAN_COMMIT;
    fs->reuses_early |= plan->reuses_early && plan->source == PLAN_COMMIT;

    if (!update->is_silent) {
        if (view->observer.changed)
            EACH(change, plan->changes) {
                (*change)->is_on_disk = true;
                view->observer.changed(view->context, *change);
            }
        tell_content(view, fs, plan);
        tell_damage(view, fs, plan);
        claims_tell(view, fs, plan, &claims);
    } else {
        view_tell_reindexed(view);
    }
    claims_clear(&claims);
    if (view->observer.updated)
        view->observer.updated(view->context);
    if (plan->reshapes)
        filesystem_make_stale(fs, FILESYSTEM_RESHAPED);
    if (!view_room(view))
        filesystem_make_stale(fs, TOO_LARGE);
}

static void end(struct storm_view *view)
{
    struct update *update = view->update;

    if (update->source == PLAN_IN_PLACE)
        traffic_settle_races(view);
    plan_clear(&update->plan);
    lookup_clear(&update->dirty);
    journal_commit_free(update->commit);
    free(update);
    view->update = NULL;
    view->catching_up = NULL;
}

static void wait_for_the_rest(const struct update *update)
{
    struct filesystem *fs = update->fs;
    uint64_t now = storm_now();

    EACH(block, update->dirty)
        if (block->value)
            lookup_set(&fs->dirty, block->key, true);
    fs->torn_since = fs->torn_since ?: now;
    fs->no_read_before = now + REST_FACTOR * (now - update->began);
}

/* Tools write only the sectors of a superblock that they change. */
static void read_state(const struct update *update)
{
    uint32_t size = update->fs->shape.block_size;
    const uint8_t *block =
        stock_get(&update->plan.stock, SUPERBLOCK_OFFSET / size);

    if (block)
        filesystem_read_state(update->fs, block + SUPERBLOCK_OFFSET % size);
}

void update_finish(struct storm_view *view)
{
    struct update *update = view->update;
    struct filesystem *fs = update->fs;

    if (update->error.code)
        filesystem_make_stale(fs, update->error.message);
    if (update->source == PLAN_COMMIT && !update->commit)
        fs->has_unread = false;
    if (update->source == PLAN_IN_PLACE && filesystem_is_followed(fs))
        read_state(update);
    if (update->is_torn)
        wait_for_the_rest(update);
    else if (update->source == PLAN_IN_PLACE)
        fs->torn_since = fs->no_read_before = 0;
    if (update->has_plan && update->is_lost)
        park(update);
    else if (update->has_plan && filesystem_is_followed(fs))
        apply(update);
    end(view);
}
