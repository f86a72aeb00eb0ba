#include "watcher.h"

#include <string.h>

#include "changes.h"

#define GAPS_A_SECOND 10

/* ---- Alerts and rules ---- */

static bool find_name(struct watcher *watcher, struct storm_file file,
                      size_t name, char path[STORM_PATH_ROOM])
{
    return storm_view_path(watcher->view, file, name, path, STORM_PATH_ROOM) >=
           0;
}

static struct alert alert_about(struct watcher *watcher, struct storm_file file,
                                const struct subject *subject)
{
    return (struct alert){
        .access = subject->type,
        .filesystem = storm_view_filesystem(watcher->view, file.filesystem),
        .path = subject->path,
        .old_path = subject->old_path,
    };
}

static void raise_line(struct watcher *watcher, struct storm_file file,
                       const struct subject *subject, const char *glob,
                       const char *link)
{
    struct alert alert = alert_about(watcher, file, subject);

    alert.detail = glob;
    alert.link = link;
    alerts_raise(&watcher->alerts, &alert);
}

static void advance_rules(struct watcher *watcher, struct storm_file file,
                          const struct subject *subject)
{
    char evidence[EVIDENCE_ROOM];

    for (size_t i = 0; i < watcher->rules.rule_count; i++) {
        const struct rule *rule = &watcher->rules.rules[i];

        if (progress_note(watcher->progress[i], rule, subject, file.filesystem,
                          storm_now(), evidence)) {
            struct alert alert = alert_about(watcher, file, subject);

            alert.rule = rule->name;
            alert.detail = evidence;
            alerts_raise(&watcher->alerts, &alert);
        }
    }
}

/* For an access to the file itself, which counts under any of its names. */
static void act_on(struct watcher *watcher, struct verdict *verdict,
                   struct storm_file file, enum type type)
{
    char path[STORM_PATH_ROOM];
    const struct subject subject = {.type = type, .path = path};

    if (verdict->alert && find_name(watcher, file, verdict->name, path))
        raise_line(watcher, file, &subject, verdict->alert, NULL);
    /* A busy file tells the rules nothing new within a millisecond. */
    if (verdict->stepped_at == storm_now())
        return;
    verdict->stepped_at = storm_now();
    for (size_t i = 0; i < verdict->step_name_count; i++)
        if (find_name(watcher, file, verdict->step_names[i], path))
            advance_rules(watcher, file, &subject);
}

/* ---- What the view sees ---- */

void watcher_accessed(struct watcher *watcher,
                      const struct storm_access *access)
{
    enum type type = access->op == STORM_READ ? TYPE_READ : TYPE_WRITE;

    if (!(watcher->rules.types & TYPE_BIT(type)))
        return;

    struct verdict *verdict =
        verdicts_get(&watcher->verdicts, access->file, type);
    if (verdict->is_logged)
        merges_add(&watcher->merges, type, access, verdict->name);
    act_on(watcher, verdict, access->file, type);
}

static void log_change(struct watcher *watcher,
                       const struct storm_change *change, const char *path,
                       const char *link)
{
    struct change_texts texts;
    struct event event = {
        .type = type_name(change_type(change)),
        .filesystem =
            storm_view_filesystem(watcher->view, change->file.filesystem),
        .names = {[NAME_PATH] = path,
                  [NAME_OLD_PATH] = change->old_path,
                  [NAME_LINK] = link},
    };

    change_describe(change, &event, &texts);
    outlet_send(&watcher->log, &event);
}

static void file_changed(struct watcher *watcher,
                         const struct storm_change *change, enum type type)
{
    struct verdict *verdict =
        verdicts_get(&watcher->verdicts, change->file, type);
    char path[STORM_PATH_ROOM];

    if (verdict->is_logged &&
        find_name(watcher, change->file, verdict->name, path))
        log_change(watcher, change, path, NULL);
    act_on(watcher, verdict, change->file, type);
}

/* A new or former name matters too if another name of the file does. */
static void name_changed(struct watcher *watcher,
                         const struct storm_change *change, enum type type)
{
    bool is_directory = change_is_of_directory(change);
    const struct subject subject = {type, change->path, change->old_path,
                                    is_directory && type != TYPE_CREATE};
    const char *alert = rules_alert(&watcher->rules, &subject), *link = NULL;
    bool is_logged = alert || rules_watch(&watcher->rules, &subject);
    bool has_other_names = !is_directory && change->after &&
                           change->after->links > (type != TYPE_DELETE);
    char other[STORM_PATH_ROOM];

    if (!alert && has_other_names) {
        const struct verdict *verdict =
            verdicts_get(&watcher->verdicts, change->file, type);

        if ((verdict->alert || (verdict->is_logged && !is_logged)) &&
            find_name(watcher, change->file, verdict->name, other)) {
            alert = verdict->alert;
            link = other;
        }
    }
    if (is_logged || link)
        log_change(watcher, change, change->path, link);
    if (alert)
        raise_line(watcher, change->file, &subject, alert, link);
    advance_rules(watcher, change->file, &subject);
}

void watcher_changed(struct watcher *watcher, const struct storm_change *change)
{
    enum type type = change_type(change);

    /* No event may come after a change with a path from before it. */
    if (type == TYPE_RENAME && change_is_of_directory(change))
        merges_flush(&watcher->merges);
    else
        merges_flush_file(&watcher->merges, change->file);
    if (!(watcher->rules.types & TYPE_BIT(type)))
        return;
    if (type == TYPE_TRUNCATE || type == TYPE_ATTR)
        file_changed(watcher, change, type);
    else
        name_changed(watcher, change, type);
}

void watcher_gap(struct watcher *watcher, const struct storm_gap *gap)
{
    struct event event = {.severity = STORM_WARNING,
                          .type = "gap",
                          .filesystem = gap->filesystem,
                          .names[NAME_PATH] = "/"};

    event_add(&event, STORM_FIELDS(STORM_TEXT("reason", gap->reason),
                                   STORM_TEXT("message", gap->message)));
    merges_flush(&watcher->merges);
    outlet_send(&watcher->gaps, &event);
}

/* ---- Life ---- */

void watcher_init(struct watcher *watcher, const struct storm_stage *stage,
                  struct storm_view *view, uint64_t rate)
{
    *watcher = (struct watcher){.view = view};
    outlet_init(&watcher->log, stage, "events", rate);
    outlet_init(&watcher->gaps, stage, "gaps", GAPS_A_SECOND);
    verdicts_init(&watcher->verdicts, view, &watcher->rules);
    merges_init(&watcher->merges, view, &watcher->log);
    alerts_init(&watcher->alerts, stage, rate);
}

static struct progress *inherit_progress(struct watcher *watcher,
                                         const struct rule *rule)
{
    for (size_t i = 0; i < watcher->rules.rule_count; i++) {
        struct progress *progress = watcher->progress[i];

        if (rule_equals(&watcher->rules.rules[i], rule)) {
            watcher->progress[i] = NULL;
            return progress;
        }
    }
    return progress_new(rule);
}

static void drop_rules(struct watcher *watcher)
{
    for (size_t i = 0; i < watcher->rules.rule_count; i++)
        progress_free(watcher->progress[i]);
    rules_free(&watcher->rules);
}

void watcher_set_rules(struct watcher *watcher, struct rules *rules)
{
    struct progress *progress[RULES_MAX_RULES] = {0};

    for (size_t i = 0; i < rules->rule_count; i++)
        progress[i] = inherit_progress(watcher, &rules->rules[i]);
    merges_flush(&watcher->merges);
    verdicts_forget(&watcher->verdicts);
    drop_rules(watcher);
    memcpy(watcher->progress, progress, sizeof progress);
    watcher->rules = *rules;
    *rules = (struct rules){0};
}

void watcher_status(const struct watcher *watcher, struct storm_report *report)
{
    const struct outlet *lines = &watcher->alerts.of_lines;
    const struct outlet *rules = &watcher->alerts.of_rules;

    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("paths", watcher->rules.glob_count),
                     STORM_NUMBER("rules", watcher->rules.rule_count),
                     STORM_NUMBER("events", watcher->log.sent),
                     STORM_NUMBER("alerts", lines->sent + rules->sent),
                     STORM_NUMBER("dropped",
                                  watcher->log.dropped + watcher->gaps.dropped +
                                      lines->dropped + rules->dropped)));
}

void watcher_flush(struct watcher *watcher)
{
    merges_flush(&watcher->merges);
    alerts_flush(&watcher->alerts);
    outlet_flush(&watcher->log);
    outlet_flush(&watcher->gaps);
}

void watcher_free(struct watcher *watcher)
{
    watcher_flush(watcher);
    alerts_free(&watcher->alerts);
    merges_free(&watcher->merges);
    verdicts_free(&watcher->verdicts);
    outlet_free(&watcher->gaps);
    outlet_free(&watcher->log);
    drop_rules(watcher);
}
