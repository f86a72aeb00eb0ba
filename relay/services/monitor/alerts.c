#include "alerts.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "paths/text.h"

#define TICK_MS 100
#define SHORT_QUIET_MS 500
#define SHORT_QUIETS 20 /* So many in a row with repeats; then long ones. */
#define LONG_QUIET_MS 60000
#define MAX_SIZE (2 << 20) /* Past this, the oldest are forgotten. */
#define RULE_ALERTS_A_SECOND 1000
#define SPARE_EVERY_MS 1000

/* An alert that left of late, and its latest repeat. */
struct recent {
    struct alert alert; /* It owns the texts. */
    TAILQ_ENTRY(recent) link;
    uint64_t quiet_until, repeats;
    unsigned quiets;
    size_t size;
};

/* A rule's alerts repeat each other, whichever file completed the pattern. */
static int compare(const void *left, const void *right)
{
    const struct alert *one = left, *other = right;

    if (one->rule || other->rule)
        return strcmp(one->rule ?: "", other->rule ?: "");
    if (one->access != other->access)
        return one->access < other->access ? -1 : 1;
    return strcmp(one->path, other->path)
               ?: strcmp(one->old_path ?: "", other->old_path ?: "")
               ?: strcmp(one->filesystem, other->filesystem);
}

static int compare_globs(const void *one, const void *other)
{
    return strcmp(one, other);
}

/* So that a flood under one alert line cannot hide an access under another. */
static bool spare(struct alerts *alerts, const char *glob)
{
    if (alerts->spared_until <= storm_now()) {
        tdestroy(alerts->spared, free);
        alerts->spared = NULL;
        alerts->spared_until = storm_now() + SPARE_EVERY_MS;
    }
    if (tfind(glob, &alerts->spared, compare_globs))
        return false;
    if (!tsearch(text_copy(glob), &alerts->spared, compare_globs))
        abort();
    return true;
}

static void send(struct alerts *alerts, const struct alert *alert,
                 uint64_t count)
{
    struct event event = {.severity = STORM_WARNING,
                          .type = "alert",
                          .filesystem = alert->filesystem,
                          .names = {[NAME_PATH] = alert->path,
                                    [NAME_OLD_PATH] = alert->old_path,
                                    [NAME_LINK] = alert->link}};

    event_add(&event,
              STORM_FIELDS(STORM_TEXT("rule", alert->rule ?: "alert"),
                           STORM_TEXT("access", type_name(alert->access)),
                           STORM_TEXT(alert->rule ? "evidence" : "pattern",
                                      alert->detail),
                           STORM_NUMBER("count", count)));
    if (alert->rule)
        outlet_send(&alerts->of_rules, &event);
    else if (!outlet_has_room(&alerts->of_lines) &&
             spare(alerts, alert->detail))
        outlet_insist(&alerts->of_lines, &event);
    else
        outlet_send(&alerts->of_lines, &event);
}

/* ---- The recent ones ---- */

static const char *keep_text(struct recent *recent, const char *text)
{
    recent->size += text ? strlen(text) + 1 : 0;
    return text_copy(text);
}

static void keep(struct alerts *alerts, struct recent *recent,
                 const struct alert *alert)
{
    recent->size = sizeof *recent;
    recent->alert.rule = keep_text(recent, alert->rule);
    recent->alert.detail = keep_text(recent, alert->detail);
    recent->alert.access = alert->access;
    recent->alert.filesystem = keep_text(recent, alert->filesystem);
    recent->alert.path = keep_text(recent, alert->path);
    recent->alert.old_path = keep_text(recent, alert->old_path);
    recent->alert.link = keep_text(recent, alert->link);
    alerts->size += recent->size;
}

static void let_go(struct alerts *alerts, struct recent *recent)
{
    free((void *)recent->alert.rule);
    free((void *)recent->alert.detail);
    free((void *)recent->alert.filesystem);
    free((void *)recent->alert.path);
    free((void *)recent->alert.old_path);
    free((void *)recent->alert.link);
    alerts->size -= recent->size;
}

static void forget(struct alerts *alerts, struct recent *recent)
{
    if (recent->repeats)
        send(alerts, &recent->alert, recent->repeats);
    TAILQ_REMOVE(&alerts->by_age, recent, link);
    tdelete(recent, &alerts->tree, compare);
    let_go(alerts, recent);
    free(recent);
}

static void keep_quiet(struct recent *recent)
{
    recent->repeats = 0;
    recent->quiet_until =
        storm_now() +
        (recent->quiets++ < SHORT_QUIETS ? SHORT_QUIET_MS : LONG_QUIET_MS);
}

static void remember(struct alerts *alerts, const struct alert *alert)
{
    struct recent *recent = storm_allocate(sizeof *recent);

    while (alerts->size > MAX_SIZE)
        forget(alerts, TAILQ_FIRST(&alerts->by_age));
    if (TAILQ_EMPTY(&alerts->by_age))
        storm_timer_start(alerts->timer, TICK_MS);
    *recent = (struct recent){0};
    keep(alerts, recent, alert);
    keep_quiet(recent);
    if (!tsearch(recent, &alerts->tree, compare))
        abort();
    TAILQ_INSERT_TAIL(&alerts->by_age, recent, link);
}

static void tick(void *context)
{
    struct alerts *alerts = context;

    for (struct recent *recent = TAILQ_FIRST(&alerts->by_age), *next; recent;
         recent = next) {
        next = TAILQ_NEXT(recent, link);
        if (recent->quiet_until > storm_now())
            continue;
        if (recent->repeats) {
            send(alerts, &recent->alert, recent->repeats);
            keep_quiet(recent);
        } else {
            forget(alerts, recent);
        }
    }
    if (!TAILQ_EMPTY(&alerts->by_age))
        storm_timer_start(alerts->timer, TICK_MS);
}

/* ---- The interface ---- */

void alerts_init(struct alerts *alerts, const struct storm_stage *stage,
                 uint64_t rate)
{
    *alerts = (struct alerts){.timer = storm_timer_new(tick, alerts)};
    TAILQ_INIT(&alerts->by_age);
    outlet_init(&alerts->of_lines, stage, "alerts", rate);
    outlet_init(&alerts->of_rules, stage, "alerts", RULE_ALERTS_A_SECOND);
}

void alerts_raise(struct alerts *alerts, const struct alert *alert)
{
    struct recent **found = tfind(alert, &alerts->tree, compare);

    if (!found) {
        send(alerts, alert, 1);
        remember(alerts, alert);
    } else if (!(*found)->repeats++ || alert->rule) {
        let_go(alerts, *found);
        keep(alerts, *found, alert);
    }
}

void alerts_flush(struct alerts *alerts)
{
    while (!TAILQ_EMPTY(&alerts->by_age))
        forget(alerts, TAILQ_FIRST(&alerts->by_age));
    outlet_flush(&alerts->of_lines);
    outlet_flush(&alerts->of_rules);
}

void alerts_free(struct alerts *alerts)
{
    outlet_free(&alerts->of_lines);
    outlet_free(&alerts->of_rules);
    tdestroy(alerts->spared, free);
    storm_timer_free(alerts->timer);
}
