#include "daemon/exports.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/blame.h"
#include "core/error.h"
#include "core/event.h"
#include "daemon/identity.h"

struct exported {
    struct exports *exports;
    struct export_order order;
    enum {
        WAITING,
        SERVING,
        FAILED,
        CLOSING,
        CLOSED,
    } state;
    struct storm_error failure;
    struct target target;
    TAILQ_ENTRY(exported) link;
};

static void announce(const struct exported *export,
                     enum storm_severity severity, const char *type)
{
    const struct export_order *order = &export->order;

    relay_event(severity, type,
                STORM_FIELDS(STORM_TEXT("version", order->version),
                             STORM_TEXT("listen", order->listen.text),
                             STORM_TEXT("target", order->target),
                             STORM_TEXT("reason", export->failure.message)));
}

/* ---- One export ---- */

static int open_version(struct exported *export, struct storm_error *error)
{
    const struct storm_stage *stage = export->order.stage;
    BLAME(stage->service.name);

    storm_fail(error, EIO, "%s cannot open it", stage->service.name);
    if (stage->service.open_version(stage->self, export->order.version,
                                    &export->target.lun.disk, error) < 0)
        return -error->code;
    return 0;
}

static void close_version(struct exported *export)
{
    const struct storm_stage *stage = export->order.stage;
    BLAME(stage->service.name);

    stage->service.close_version(stage->self, export->target.lun.disk);
    export->target.lun.disk = NULL;
}

static void version_grew(void *target)
{
    target_raise_attention(target, SENSE_CAPACITY_CHANGED);
}

static int serve(struct exported *export, struct storm_error *error)
{
    const struct exports *exports = export->exports;
    const struct export_order *order = &export->order;
    struct target *target = &export->target;
    struct lun *lun = &target->lun;

    if (open_version(export, error) < 0)
        return -error->code;
    target->name = order->target;
    target->accounts = order->accounts;
    target->own_account = exports->first->own_account;
    target->socket = -1;
    lun->number = order->lun;
    lun->disk->grew = version_grew;
    lun->disk->user = target;
    vary_serial(strcpy(lun->serial, exports->first->lun.lasting_serial),
                lun->disk, exports->stack,
                order->stage - exports->stack->stages + 1);
    if (target_bind(target, &order->listen, error) == 0 &&
        target_listen(target, error) == 0)
        return 0;
    if (target->socket >= 0)
        close(target->socket);
    close_version(export);
    return -error->code;
}

static void open_export(struct exported *export)
{
    struct storm_error error;

    if (serve(export, &error) == 0) {
        export->state = SERVING;
        export->failure = (struct storm_error){0};
        announce(export, STORM_INFO, "exported");
        return;
    }

    bool is_news = strcmp(error.message, export->failure.message);
    export->state = FAILED;
    export->failure = error;
    if (is_news)
        announce(export, STORM_ERROR, "export-failed");
}

static void export_is_quiet(void *context)
{
    struct exported *export = context;

    close_version(export);
    export->state = CLOSED;
    announce(export, STORM_INFO, "unexported");
    task_defer(&export->exports->settling);
}

static void close_export(struct exported *export)
{
    if (export->state == SERVING) {
        export->state = CLOSING;
        target_stop(&export->target, export_is_quiet, export);
    } else if (export->state != CLOSING) {
        export->state = CLOSED;
    }
}

static void free_export(struct exported *export)
{
    TAILQ_REMOVE(&export->exports->all, export, link);
    target_destroy(&export->target);
    explicit_bzero(&export->order, sizeof export->order);
    free(export);
}

/* ---- All of them ---- */

void exports_describe(const struct exports *exports,
                      struct storm_report *report)
{
    static const char *const states[] = {"waiting", "serving", "failed",
                                         "closing"};
    const struct exported *export;

    storm_report_append(report, "exports", NULL);
    TAILQ_FOREACH(export, &exports->all, link) {
        const struct storm_disk *disk = export->target.lun.disk;
        const struct session *session;
        unsigned sessions = 0;

        if (export->state == CLOSED)
            continue;
        TAILQ_FOREACH(session, &export->target.sessions, link)
            sessions += session->state == SESSION_NORMAL;
        storm_report_append(
            report, "exports",
            STORM_FIELDS(STORM_TEXT("version", export->order.version),
                         STORM_TEXT("listen", export->order.listen.text),
                         STORM_TEXT("target", export->order.target),
                         STORM_TEXT("state", states[export->state]),
                         STORM_TEXT("reason", export->failure.message),
                         STORM_NUMBER("size", disk ? disk->geometry.size : 0),
                         STORM_NUMBER("sessions", sessions)));
    }
}

static void answer(const struct exports *exports, struct storm_report *reply)
{
    const struct exported *export;
    struct storm_error error = {0};

    TAILQ_FOREACH(export, &exports->all, link)
        if (export->state == FAILED && !error.code)
            storm_fail(&error, export->failure.code, "cannot export '%s': %s",
                       export->order.version, export->failure.message);
    if (exports->stopped)
        storm_fail(&error, EAGAIN, "the relay is stopping");
    exports_describe(exports, reply);
    storm_report_finish(reply, error.code ? &error : NULL);
}

/* None opens while another is closing, which may have its port or version. */
static void settle(struct task *task)
{
    struct exports *exports = CONTAINER(task, struct exports, settling);
    struct exported *export, *next;
    bool is_closing = false;

    for (export = TAILQ_FIRST(&exports->all); export; export = next) {
        next = TAILQ_NEXT(export, link);
        is_closing |= export->state == CLOSING;
        if (export->state == CLOSED)
            free_export(export);
    }
    if (is_closing)
        return;
    TAILQ_FOREACH(export, &exports->all, link)
        if (export->state == WAITING && exports->is_started)
            open_export(export);
    for (; exports->reply_count; exports->reply_count--)
        answer(exports, exports->replies[exports->reply_count - 1]);
    if (exports->stopped)
        exports->stopped(exports->stopped_context);
}

static bool is_for(const struct exported *export,
                   const struct export_order *order)
{
    return export->state < CLOSING && export->order.stage == order->stage &&
           export->order.lun == order->lun &&
           !strcmp(export->order.version, order->version) &&
           !strcmp(export->order.target, order->target) &&
           !strcmp(export->order.listen.text, order->listen.text);
}

static void take_order(struct exports *exports,
                       const struct export_order *order)
{
    struct exported *export;

    TAILQ_FOREACH(export, &exports->all, link)
        if (is_for(export, order))
            break;
    if (!export) {
        export = NEW(struct exported);
        export->exports = exports;
        target_init(&export->target);
        TAILQ_INSERT_TAIL(&exports->all, export, link);
    }
    export->order = *order;
    if (export->state == SERVING)
        target_set_accounts(&export->target, &order->accounts);
    else
        export->state = WAITING;
}

static void replace_list(struct exports *exports,
                         const struct export_order *orders, size_t count)
{
    struct exported *export;

    TAILQ_FOREACH(export, &exports->all, link) {
        bool is_wanted = false;

        for (size_t i = 0; i < count; i++)
            is_wanted |= is_for(export, &orders[i]);
        if (!is_wanted)
            close_export(export);
    }
    for (size_t i = 0; i < count; i++)
        take_order(exports, &orders[i]);
    task_defer(&exports->settling);
}

int exports_set(struct exports *exports, const struct export_order *orders,
                size_t count, struct storm_report *reply,
                struct storm_error *error)
{
    if (exports->reply_count == COUNT(exports->replies))
        return storm_fail(error, EAGAIN, "earlier exports are still closing");
    replace_list(exports, orders, count);
    exports->replies[exports->reply_count++] = reply;
    storm_report_hold(reply);
    return 0;
}

void exports_init(struct exports *exports, struct stack *stack,
                  const struct target *first)
{
    *exports = (struct exports){
        .stack = stack, .first = first, .settling.run = settle};
    TAILQ_INIT(&exports->all);
}

void exports_start(struct exports *exports)
{
    exports->is_started = true;
    settle(&exports->settling);
}

void exports_stop(struct exports *exports, storm_callback_fn *done,
                  void *context)
{
    exports->stopped = done;
    exports->stopped_context = context;
    replace_list(exports, NULL, 0);
}

void exports_destroy(struct exports *exports)
{
    while (!TAILQ_EMPTY(&exports->all))
        free_export(TAILQ_FIRST(&exports->all));
}
