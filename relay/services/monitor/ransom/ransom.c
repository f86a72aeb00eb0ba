#include "ransom.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "awaited.h"
#include "hold.h"
#include "overwrite.h"
#include "replace.h"
#include "state.h"

#define TICK_MS 500
/* A list that grows is saved this often. An incident is saved at once. */
#define SAVE_MS 5000
#define MAX_FREEZE_S 600

struct ransom {
    struct storm_stage *stage;
    bool detects, holds;

    struct incident incident;
    struct state state;
    struct hold hold;

    struct detector detector;
    struct overwrite overwrite;
    struct replace replace;
    struct awaited awaited;
    const struct storm_change *const *changes; /* Of the commit in review. */
    size_t change_count;

    struct storm_timer *tick;
    uint64_t saved_at;
    storm_callback_fn *quiet; /* Set while it is quiescing. */
    void *quiet_context;
};

/* ---- Responding ---- */

static void judged(void *context, bool is_ahead)
{
    struct ransom *ransom = context;
    struct incident *incident = &ransom->incident;
    struct evidence *evidence = &incident->evidence;
    bool opens = !*incident->id && evidence->listed_count >= EVIDENCE_ENOUGH;

    if (opens) {
        incident->is_held = ransom->holds;
        hold_set(&ransom->hold, incident->is_held);
        evidence_make_final(evidence);
    }
    for (struct damage *damage = TAILQ_LAST(&evidence->listed, damage_list);
         evidence->news; evidence->news--) {
        damage->is_held =
            is_ahead && incident->is_held && damage->round == evidence->round;
        damage = TAILQ_PREV(damage, damage_list, link);
    }
    evidence->round++;
    if (opens) {
        incident_open(incident, ransom->stage);
        state_save(&ransom->state, NULL);
    }
}

static void let_writes_flow(struct ransom *ransom)
{
    struct damage *damage;

    TAILQ_FOREACH(damage, &ransom->incident.evidence.listed, link)
        damage->is_held = false;
    ransom->incident.is_held = false;
    hold_set(&ransom->hold, false);
    evidence_wait_again(&ransom->incident.evidence);
}

static void forget_the_old(struct incident *incident)
{
    /* Under a hold no content can come, so none is overdue. */
    if (!incident->is_held)
        evidence_age(&incident->evidence);
}

static void tick(void *context)
{
    struct ransom *ransom = context;
    struct evidence *evidence = &ransom->incident.evidence;

    forget_the_old(&ransom->incident);
    awaited_check(&ransom->awaited);
    if (evidence->has_changed && storm_now() - ransom->saved_at >= SAVE_MS) {
        ransom->saved_at = storm_now();
        state_save(&ransom->state, NULL);
    }
    storm_timer_start(ransom->tick, TICK_MS);
}

/* ---- Traffic ---- */

void ransom_submit(struct ransom *ransom, struct storm_io *io)
{
    if (io->op == STORM_WRITE && ransom->detects)
        overwrite_submit(&ransom->overwrite, io);
    else
        storm_view_submit(ransom->detector.view, io);
}

static void proceed(void *view)
{
    storm_view_proceed(view);
}

static void review_changes(void *context)
{
    struct ransom *ransom = context;

    replace_review(&ransom->replace, ransom->changes, ransom->change_count,
                   proceed, ransom->detector.view);
}

void ransom_review(struct ransom *ransom,
                   const struct storm_change *const *changes, size_t count)
{
    ransom->changes = changes;
    ransom->change_count = count;
    if (ransom->detects)
        overwrite_review(&ransom->overwrite, review_changes, ransom);
    else
        storm_view_proceed(ransom->detector.view);
}

/* ---- Commands ---- */

/* Plain digits, up to high; no text is 0. Returns -1 for anything else. */
static long parse_number(const char *text, long high)
{
    if (strlen(text) > 9 || text[strspn(text, "0123456789")])
        return -1;
    return atol(text) <= high ? atol(text) : -1;
}

static int describe(struct ransom *ransom, const char *argument,
                    struct storm_report *report, struct storm_error *error)
{
    long offset = parse_number(argument, EVIDENCE_MAX_LISTED);

    if (offset < 0)
        return storm_fail(error, EINVAL,
                          "the offset must be a whole number from 0 to %d",
                          EVIDENCE_MAX_LISTED);
    if (!*ransom->incident.id)
        return storm_fail(error, ENOENT, "there is no open incident");
    incident_describe(&ransom->incident, offset, report);
    return 0;
}

/* An order may be repeated, since its answer may have been lost. */
static int end_hold(struct ransom *ransom, const char *id, bool dismisses,
                    struct storm_report *report, struct storm_error *error)
{
    struct incident *incident = &ransom->incident;

    if (*id && !strcmp(id, incident->id)) {
        let_writes_flow(ransom);
        if (dismisses)
            incident_dismiss(incident);
    } else if (!*id || strcmp(id, incident->dismissed)) {
        return storm_fail(error, ENOENT, "there is no open incident \"%.64s\"",
                          id);
    }
    state_save(&ransom->state, report);
    return 0;
}

static int freeze(struct ransom *ransom, const char *argument,
                  struct storm_report *report, struct storm_error *error)
{
    long seconds = parse_number(argument, MAX_FREEZE_S);

    if (seconds < 1)
        return storm_fail(error, EINVAL,
                          "freeze takes a whole number of seconds from 1 to %d",
                          MAX_FREEZE_S);
    return hold_freeze(&ransom->hold, seconds, report, error);
}

int ransom_command(struct ransom *ransom, const char *action,
                   const char *argument, struct storm_report *report,
                   struct storm_error *error)
{
    if (!strcmp(action, "incident"))
        return describe(ransom, argument, report, error);
    if (!strcmp(action, "release"))
        return end_hold(ransom, argument, false, report, error);
    if (!strcmp(action, "dismiss"))
        return end_hold(ransom, argument, true, report, error);
    if (!strcmp(action, "freeze"))
        return freeze(ransom, argument, report, error);
    if (!strcmp(action, "thaw"))
        return hold_thaw(&ransom->hold, error);
    return storm_fail(error, EINVAL, "unknown action \"%.64s\"", action);
}

void ransom_status(struct ransom *ransom, struct storm_report *report)
{
    incident_status(&ransom->incident, report);
}

/* ---- Life ---- */

/* The state file knows better than held=, which a restart repeats as it was. */
static int resume(struct ransom *ransom, struct storm_error *error)
{
    struct incident *incident = &ransom->incident;
    const char *held = storm_stage_option(ransom->stage, "held", 0);

    if (held && !incident_id_is_valid(held))
        return storm_fail(error, EINVAL,
                          "held must be the UUID of an incident, not \"%.64s\"",
                          held);
    if (state_load(&ransom->state, error) < 0)
        return -error->code;
    if (held && !*incident->id && strcmp(held, incident->dismissed)) {
        strcpy(incident->id, held);
        incident->is_held = incident->evidence.has_changed = true;
    }
    incident->evidence.is_final = *incident->id;
    /* Now, for the first new proof would make all of it recent again. */
    forget_the_old(incident);
    return 0;
}

static void finish_quiescing(void *context)
{
    struct ransom *ransom = context;
    storm_callback_fn *quiet = ransom->quiet;

    if (!quiet || ransom->detector.open_reads)
        return;
    if (ransom->incident.evidence.has_changed)
        state_save(&ransom->state, NULL);
    if (!ransom->state.running) {
        ransom->quiet = NULL;
        quiet(ransom->quiet_context);
    }
}

int ransom_create(struct storm_stage *stage, struct storm_view *view,
                  struct ransom **created, struct storm_error *error)
{
    const char *mode = storm_stage_option(stage, "ransomware", 0);
    struct ransom *ransom = storm_allocate(sizeof *ransom);

    *ransom = (struct ransom){
        .stage = stage,
        .detects = strcmp(mode, "off"),
        .holds = !strcmp(mode, "hold"),
        .state = {.stage = stage,
                  .path = storm_stage_option(stage, "state", 0),
                  .incident = &ransom->incident,
                  .idle = finish_quiescing,
                  .context = ransom},
        .detector = {.view = view,
                     .disk = storm_stage_below(stage),
                     .evidence = &ransom->incident.evidence,
                     .is_thorough = !strcmp(mode, "hold"),
                     .judged = judged,
                     .idle = finish_quiescing,
                     .context = ransom},
        .overwrite.detector = &ransom->detector,
        .replace.detector = &ransom->detector,
        .awaited.detector = &ransom->detector,
    };
    evidence_init(&ransom->incident.evidence);
    if (resume(ransom, error) < 0 ||
        hold_create(&ransom->hold, storm_stage_below(stage), error) < 0) {
        evidence_destroy(&ransom->incident.evidence);
        free(ransom);
        return -error->code;
    }
    if (ransom->incident.is_held)
        hold_set(&ransom->hold, true);
    ransom->replace.pairs = pairs_new(view);
    ransom->tick = storm_timer_new(tick, ransom);
    *created = ransom;
    return 0;
}

void ransom_start(struct ransom *ransom)
{
    evidence_wait_again(&ransom->incident.evidence);
    storm_timer_start(ransom->tick, TICK_MS);
}

void ransom_quiesce(struct ransom *ransom, storm_callback_fn *done,
                    void *context)
{
    struct storm_error ignored;

    storm_timer_free(ransom->tick);
    ransom->tick = NULL;
    ransom->detects = false;
    hold_thaw(&ransom->hold, &ignored);
    ransom->quiet = done;
    ransom->quiet_context = context;
    finish_quiescing(ransom);
}

void ransom_destroy(struct ransom *ransom)
{
    storm_timer_free(ransom->tick);
    pairs_free(ransom->replace.pairs);
    hold_destroy(&ransom->hold);
    evidence_destroy(&ransom->incident.evidence);
    free(ransom);
}
