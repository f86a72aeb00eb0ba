#include "initiator/leg.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/event.h"
#include "initiator/transfer.h"

#define FIRST_REDIAL_MS 50
#define LONGEST_REDIAL_MS 1000
#define RETRY_MS 20
/* How soon a held request is found to have been abandoned. */
#define REVIEW_MS 100

struct leg_request {
    struct transfer transfer;
    struct leg *leg;
    bool is_sent;
    bool may_land; /* A write that was lost with its connection. */
    uint64_t deadline;
    uint64_t cache_losses; /* The leg's, when the transfer began. */
    TAILQ_ENTRY(leg_request) link;
};

/* ---- The connection ---- */

static struct throttle connection_events, command_events;

static void note_cache_loss(struct leg *leg)
{
    leg->cache_losses++;
    if (!leg->is_taken)
        io_note_cache_loss();
}

/* reason may be NULL. */
static void report(const struct leg *leg, struct throttle *throttle,
                   enum storm_severity severity, const char *type,
                   const char *reason)
{
    const struct url *url = &leg->initiator.url;

    throttled_event(throttle, severity, type,
                    STORM_FIELDS(STORM_TEXT("portal", url->portal.text),
                                 STORM_TEXT("target", url->target),
                                 STORM_TEXT(reason ? "reason" : NULL, reason)));
}

/* Brings up to date what services see. */
static void show(struct leg *leg)
{
    struct storm_leg_state *shown = &leg->shown;
    struct storm_error trouble =
        leg->is_lost ? leg->trouble : (struct storm_error){0};

    if (leg->is_taken && (shown->is_connected == leg->is_lost ||
                          shown->trouble.code != trouble.code ||
                          strcmp(shown->trouble.message, trouble.message)))
        task_defer(&leg->news);
    shown->is_connected = !leg->is_lost;
    shown->trouble = trouble;
    memcpy(shown->identity, leg->facts.identity, sizeof shown->identity);
}

static void send_held(struct timer *timer);

static void lost(struct initiator *initiator, const struct storm_error *why)
{
    struct leg *leg = CONTAINER(initiator, struct leg, initiator);
    /* A refusal needs a person, so it is news even when the leg is lost. */
    bool is_news =
        !leg->is_lost ||
        (why->code != EAGAIN && strcmp(why->message, leg->trouble.message));

    timer_stop(&leg->probe_deadline);
    leg->state = LEG_CONNECTING;
    leg->trouble = *why;
    leg->is_lost = true;
    note_cache_loss(leg);
    show(leg);
    if (leg->is_taken) {
        send_held(&leg->retry); /* Which fails them. */
    } else if (!leg->was_ready) {
        leg->opened(leg, why);
        return;
    }
    if (is_news && leg->was_ready)
        report(leg, &connection_events,
               why->code == EAGAIN ? STORM_WARNING : STORM_ERROR,
               "backend-lost", why->message);
    timer_start(&leg->redial, leg->redial_ms);
    leg->redial_ms = MIN(2 * leg->redial_ms, LONGEST_REDIAL_MS);
}

static void hang_up(struct leg *leg, int code, const char *why)
{
    struct storm_error error;

    storm_fail(&error, code, "%s", why);
    initiator_disconnect(&leg->initiator);
    lost(&leg->initiator, &error);
}

static void redial(struct timer *timer)
{
    initiator_connect(&CONTAINER(timer, struct leg, redial)->initiator);
}

static void start_probe(struct leg *leg)
{
    leg->state = LEG_PROBING;
    leg->owes_probe = false;
    timer_start(&leg->probe_deadline, leg->patience_ms);
    probe_start(&leg->probe);
}

static void probe_timed_out(struct timer *timer)
{
    hang_up(CONTAINER(timer, struct leg, probe_deadline), EAGAIN,
            "the LUN did not describe itself in time");
}

static void logged_in(struct initiator *initiator)
{
    start_probe(CONTAINER(initiator, struct leg, initiator));
}

/* ---- Requests ---- */

static void finish(struct leg_request *request, int err)
{
    TAILQ_REMOVE(&request->leg->requests, request, link);
    storm_io_complete(request->transfer.io, err);
    free(request);
}

static void set_deadline(struct leg_request *request)
{
    struct leg *leg = request->leg;

    request->deadline =
        leg->is_taken ? UINT64_MAX : loop_now() + leg->patience_ms;
    if (!leg->is_taken && !leg->overdue.running)
        timer_start(&leg->overdue, leg->patience_ms);
}

static bool refuses_requests(const struct leg *leg)
{
    return leg->is_taken && !leg->shown.is_connected;
}

static void send_or_hold(struct leg_request *request)
{
    struct leg *leg = request->leg;

    if (refuses_requests(leg)) {
        finish(request, -ENOTCONN);
    } else if (leg->state == LEG_READY) {
        request->is_sent = true;
        if (!request->transfer.finished)
            request->cache_losses = leg->cache_losses;
        transfer_prepare(&request->transfer, &leg->facts);
        exchange_submit(&leg->initiator.exchange, &request->transfer.task);
    } else if (!leg->retry.running) {
        timer_start(&leg->retry, REVIEW_MS);
    }
}

static void send_held(struct timer *timer)
{
    struct leg *leg = CONTAINER(timer, struct leg, retry);
    struct leg_request *request, *next;

    for (request = TAILQ_FIRST(&leg->requests); request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->is_sent)
            continue;
        /* The probe has waited for whatever the old session left behind. */
        request->may_land &= leg->state != LEG_READY;
        if (!request->may_land && storm_io_is_aborted(request->transfer.io))
            finish(request, -ECANCELED);
        else
            send_or_hold(request);
    }
}

static void report_failure(const struct leg *leg, const struct scsi_task *task)
{
    char reason[128];

    snprintf(reason, sizeof reason,
             "command %02x ended with status %02x and sense %06x, after %u of "
             "%u bytes",
             task->cdb[0], task->status, task->sense, task->transferred,
             task->length);
    report(leg, &command_events, STORM_ERROR, "backend-error", reason);
}

/* The LUN may have grown, gone, or been swapped for another. */
static void heed_sense(struct leg *leg, uint32_t sense)
{
    char reason[64];

    if (sense_key(sense) != KEY_UNIT_ATTENTION && sense != SENSE_NO_SUCH_LUN)
        return;
    if (leg->is_taken && sense != SENSE_CAPACITY_CHANGED) {
        /* It may have lost its cache too, which the service must hear of. */
        snprintf(reason, sizeof reason,
                 "the LUN was reset or changed (sense %06x)", sense);
        leg_redial(leg, reason);
    } else if (leg->state == LEG_READY) {
        start_probe(leg);
    }
}

/* A flush stands in for FUA only if the data was still there to be flushed. */
static int judge(struct leg_request *request)
{
    struct transfer *transfer = &request->transfer;
    int verdict = transfer_judge(transfer);

    if (verdict < 0 && transfer->task.cdb[0] == SCSI_SYNCHRONIZE_CACHE_10)
        note_cache_loss(request->leg);
    if (verdict != TRANSFER_DONE || !transfer->flushing ||
        request->cache_losses == request->leg->cache_losses)
        return verdict;
    transfer->finished = 0;
    transfer->flushing = false;
    return TRANSFER_CONTINUE;
}

static void answered(struct scsi_task *task)
{
    struct leg_request *request =
        CONTAINER(task, struct leg_request, transfer.task);
    struct leg *leg = request->leg;
    int verdict = judge(request);

    /* tgt says "no such LUN" beside the good status of an UNMAP. */
    if (task->status == SCSI_CHECK_CONDITION)
        heed_sense(leg, task->sense);
    request->is_sent = false;
    request->may_land = task->writes && task->status == SCSI_TASK_LOST;
    if (verdict < 0)
        report_failure(leg, task);

    if (verdict == TRANSFER_CONTINUE) {
        /* Progress earns a large request more time. */
        set_deadline(request);
        send_or_hold(request);
    } else if (verdict != TRANSFER_RETRY) {
        finish(request, verdict);
    } else if (refuses_requests(leg)) {
        finish(request, -ENOTCONN);
    } else if (loop_now() >= request->deadline) {
        finish(request, -ETIMEDOUT);
    } else if (!leg->retry.running) {
        timer_start(&leg->retry, RETRY_MS);
    }
}

static void submit(struct storm_disk *disk, struct storm_io *io)
{
    struct leg *leg = CONTAINER(disk, struct leg, disk);
    struct leg_request *request = storm_allocate(sizeof *request);

    *request = (struct leg_request){
        .transfer = {.io = io, .task.done = answered},
        .leg = leg,
    };
    TAILQ_INSERT_TAIL(&leg->requests, request, link);
    set_deadline(request);
    send_or_hold(request);
}

/* ---- Where the two meet ---- */

#define NOT_THE_SAME "a different volume is at this address: "

/* Returns NULL for what may be the same volume. */
static const char *difference(const struct lun_facts *old,
                              const struct lun_facts *new)
{
    if (memcmp(old->identity, new->identity, sizeof old->identity))
        return NOT_THE_SAME "its serial number or designator changed; if "
                            "that is as meant, restart the relay";
    if (new->geometry.block_size != old->geometry.block_size)
        return NOT_THE_SAME "its block size changed";
    if (new->geometry.size < old->geometry.size)
        return NOT_THE_SAME "it is smaller";
    return NULL;
}

static void probed(struct probe *probe, const struct storm_error *failure)
{
    struct leg *leg = CONTAINER(probe, struct leg, probe);

    if (failure) {
        hang_up(leg, failure->code, failure->message);
        return;
    }

    const char *change =
        leg->was_ready ? difference(&leg->facts, &probe->facts) : NULL;
    if (change) {
        hang_up(leg, ESTALE, change);
        if (leg->misled)
            leg->misled(leg->misled_context);
        return;
    }

    timer_stop(&leg->probe_deadline);
    leg->state = LEG_READY;
    leg->facts = probe->facts;
    leg->redial_ms = FIRST_REDIAL_MS;
    if (leg->is_lost && leg->was_ready)
        report(leg, &connection_events, STORM_INFO, "backend-restored", NULL);
    leg->is_lost = false;
    show(leg);
    if (!leg->was_ready) {
        leg->was_ready = true;
        leg->probe.wants_sole_lun = false; /* No reason to stall I/O later. */
        leg->disk.geometry = leg->facts.geometry;
        if (leg->never_writes)
            leg->disk.geometry.flags |= STORM_READ_ONLY;
        if (!leg->is_taken)
            leg->opened(leg, NULL);
    }
    disk_grow(&leg->disk, leg->facts.geometry.size);
    send_held(&leg->retry);
    if (leg->owes_probe)
        start_probe(leg);
}

/* A request that the target still has is not failed while the connection
 * lives, for it could land later. The next login waits until it has ended. */
static void fail_overdue(struct timer *timer)
{
    struct leg *leg = CONTAINER(timer, struct leg, overdue);
    struct leg_request *request, *next;
    uint64_t soonest = UINT64_MAX;
    bool is_stuck = false;

    for (request = TAILQ_FIRST(&leg->requests); request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->deadline > loop_now())
            soonest = MIN(soonest, request->deadline);
        else if (request->is_sent)
            is_stuck = true;
        else
            finish(request, -ETIMEDOUT);
    }
    if (soonest != UINT64_MAX)
        timer_start(timer, soonest - loop_now());
    if (is_stuck && leg->state != LEG_CONNECTING)
        hang_up(leg, EAGAIN, "a command got no answer in time");
}

void leg_init(struct leg *leg)
{
    const struct url *url = &leg->initiator.url;

    snprintf(leg->url_text, sizeof leg->url_text, "iscsi://%s/%s/%u",
             url->portal.text, url->target, url->lun);
    leg->shown.url = leg->url_text;
    leg->redial_ms = FIRST_REDIAL_MS;
    leg->disk.geometry.block_size = 512;
    leg->disk.is_leg = true;
    leg->disk.submit = submit;
    leg->initiator.logged_in = logged_in;
    leg->initiator.lost = lost;
    leg->probe.exchange = &leg->initiator.exchange;
    leg->probe.done = probed;
    leg->redial.expired = redial;
    leg->probe_deadline.expired = probe_timed_out;
    leg->retry.expired = send_held;
    leg->overdue.expired = fail_overdue;
    TAILQ_INIT(&leg->requests);
    exchange_reset(&leg->initiator.exchange);
}

void leg_open(struct leg *leg)
{
    initiator_connect(&leg->initiator);
}

void leg_rescan(struct leg *leg)
{
    leg->owes_probe = true;
    if (leg->state == LEG_READY)
        start_probe(leg);
}

void leg_redial(struct leg *leg, const char *why)
{
    if (leg->state != LEG_CONNECTING)
        hang_up(leg, EAGAIN, why);
}

bool leg_may_be_same(const struct leg *a, const struct leg *b)
{
    const struct url *url = &a->initiator.url, *other = &b->initiator.url;

    if (memcmp(a->facts.identity, b->facts.identity, sizeof a->facts.identity))
        return false;
    if (!strcasecmp(url->target, other->target) && url->lun == other->lun)
        return true;
    /* Within one tgt, an identity that it made up goes with one name. */
    return lun_has_own_identity(&a->facts) &&
           a->disk.geometry.size == b->disk.geometry.size;
}

void leg_close(struct leg *leg)
{
    task_cancel(&leg->news);
    timer_stop(&leg->redial);
    timer_stop(&leg->probe_deadline);
    timer_stop(&leg->retry);
    timer_stop(&leg->overdue);
    initiator_disconnect(&leg->initiator);
}
