#include "status.h"

#include <stdio.h>

#include "ledger.h"
#include "parts.h"

static const char *const label_names[] = {
    [LABEL_NONE] = "rebuilding", /* It is about to be admitted, or refused. */
    [LABEL_FAILED] = "failed",   [LABEL_REBUILDING] = "rebuilding",
    [LABEL_IN_SYNC] = "in-sync", [LABEL_RETIRED] = "retired",
};

static const char *const witness_states[] = {
    [WITNESS_JOINING] = "joining",
    [WITNESS_VOTING] = "voting",
    [WITNESS_FAILED] = "failed",
    [WITNESS_RETIRED] = "retired",
};

/* ---- Copies ---- */

/* People act on a label, so it says only what the next relay would agree to. */
static enum copy_label label_of(const struct copy *copy)
{
    const struct volume *volume = copy->volume;
    bool is_durable = ledger_is_durable(volume, copy->ticket);

    if (copy->state == COPY_TRUSTED || copy->state == COPY_REBUILDING) {
        if (copy->state == COPY_REBUILDING && !copy->is_whole)
            return copy->is_on_trial ? copy->label : LABEL_REBUILDING;
        return is_durable || copy->label == LABEL_IN_SYNC ? LABEL_IN_SYNC
                                                          : LABEL_REBUILDING;
    }
    if (copy->state == COPY_OUTSIDE && copy->is_retired && is_durable)
        return LABEL_RETIRED;
    if (!volume_is_live(volume))
        return LABEL_FAILED;
    if (copy->state == COPY_SUSPECT || !is_durable ||
        copy->admission != ADMISSION_IDLE)
        return copy->label               ? copy->label
               : copy_is_connected(copy) ? LABEL_NONE
                                         : LABEL_FAILED;
    return LABEL_FAILED;
}

static const char *url_of(const struct copy *copy)
{
    return copy->disk ? storm_leg_state(copy->disk)->url : "";
}

static const char *reason_of(const struct copy *copy)
{
    if (copy->label == LABEL_REBUILDING && copy->volume->is_selective)
        return copy->reason;
    if (copy->label != LABEL_FAILED)
        return "";
    if (copy->is_barred &&
        strncmp(copy->reason, PARTIAL_KEPT, strlen(PARTIAL_KEPT)))
        return PARTIAL_KEPT "it may hold what the original has lost; rebuild "
                            "the copy to overwrite it";
    return *copy->reason ? copy->reason : copy_absence(copy);
}

static void announce_copy(struct copy *copy)
{
    enum copy_label label = label_of(copy);

    if (label == copy->label && !(label == LABEL_FAILED && copy->has_news))
        return;
    copy->label = label;
    copy->has_news = false;
    storm_stage_event(copy->volume->stage,
                      label == LABEL_FAILED ? STORM_ERROR : STORM_INFO,
                      label_names[label],
                      STORM_FIELDS(STORM_TEXT("copy", copy->name),
                                   STORM_TEXT("url", url_of(copy)),
                                   STORM_NUMBER("partial", copy->is_partial),
                                   STORM_TEXT("reason", reason_of(copy))));
}

static struct partial_progress progress_of(const struct copy *copy,
                                           struct partial *partial)
{
    uint64_t left = copy->state == COPY_BEHIND || copy->state == COPY_REBUILDING
                        ? grains_bytes(&copy->missed)
                        : 0;

    if (partial && copy_is_taken(copy))
        return partial_progress(partial, copy->index);
    return (struct partial_progress){left, MAX(left, copy->bytes_total),
                                     copy->bytes_repaired};
}

static void report_copy(const struct copy *copy, struct partial *partial,
                        struct storm_report *report)
{
    struct partial_progress progress = progress_of(copy, partial);

    storm_report_append(
        report, "copies",
        STORM_FIELDS(STORM_TEXT("name", copy->name),
                     STORM_TEXT("url", url_of(copy)),
                     STORM_TEXT("state", label_names[copy->label]),
                     STORM_TEXT("reason", reason_of(copy)),
                     STORM_NUMBER("partial", copy->is_partial),
                     STORM_NUMBER("current", copy_is_current(copy)),
                     STORM_NUMBER("connected", copy_is_connected(copy)),
                     STORM_NUMBER("size", copy_size(copy)),
                     STORM_NUMBER("bytes_left", progress.left),
                     STORM_NUMBER("bytes_total", progress.total),
                     STORM_NUMBER("bytes_repaired", progress.repaired),
                     STORM_NUMBER("reads", copy->reads)));
}

/* ---- Witnesses ---- */

void status_announce_witness(struct volume *volume,
                             const struct witness_status *witness)
{
    bool has_failed = witness->state == WITNESS_FAILED;

    storm_stage_event(volume->stage, has_failed ? STORM_ERROR : STORM_INFO,
                      has_failed                          ? "witness-failed"
                      : witness->state == WITNESS_RETIRED ? "witness-retired"
                                                          : "witness-restored",
                      STORM_FIELDS(STORM_TEXT("witness", witness->name),
                                   STORM_TEXT("reason", witness->reason)));
}

static void report_witness(const struct witness_status *witness,
                           struct storm_report *report)
{
    storm_report_append(
        report, "witnesses",
        STORM_FIELDS(STORM_TEXT("name", witness->name),
                     STORM_TEXT("state", witness_states[witness->state]),
                     STORM_TEXT("reason", witness->reason)));
}

static bool is_witness(const struct volume *volume, const char *name)
{
    struct witness_status witness;

    for (size_t i = 0; records_witness(volume->records, i, &witness); i++)
        if (!strcmp(witness.name, name))
            return true;
    return false;
}

/* A name that has left the record may have been either kind of member. */
static void report_gone(struct volume *volume, struct storm_report *report)
{
    const char *name;

    for (size_t i = 0; (name = storm_stage_option(volume->stage, "retire", i));
         i++) {
        struct copy gone = {.volume = volume, .label = LABEL_RETIRED};

        if (volume_find(volume, name) || is_witness(volume, name))
            continue;
        strcpy(gone.name, name);
        report_copy(&gone, NULL, report);
        report_witness(&(struct witness_status){name, WITNESS_RETIRED, ""},
                       report);
    }
}

/* ---- Health ---- */

static bool is_stalled(struct volume *volume, char *why)
{
    const char *trouble =
        *volume->halted ? volume->halted : records_trouble(volume->records);

    if (trouble && !volume_is_read_only(volume)) {
        snprintf(why, REASON_SIZE, "%s", trouble);
        return true;
    }
    EACH_COPY(copy, volume, volume_copies(volume, COPY_TRUSTED)) {
        if (copy_is_connected(copy) && !parts_are_overdue(copy))
            return false;
    }
    snprintf(why, REASON_SIZE, "no current copy can be reached");
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy_is_current(copy))
            append_text(why, REASON_SIZE, "; %s: %s", copy->name,
                        copy->state == COPY_SUSPECT ? copy->reason
                                                    : "it does not answer");
    }
    return true;
}

static bool is_degraded(struct volume *volume, char *why)
{
    struct witness_status witness;

    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->is_retired || copy->label == LABEL_IN_SYNC)
            continue;
        if (copy->label == LABEL_FAILED)
            snprintf(why, REASON_SIZE, "%s has failed: %.230s", copy->name,
                     reason_of(copy));
        else if (!*why)
            snprintf(why, REASON_SIZE, "%s is being rebuilt", copy->name);
    }
    for (size_t i = 0; !*why && records_witness(volume->records, i, &witness);
         i++) {
        if (witness.state == WITNESS_FAILED)
            snprintf(why, REASON_SIZE, "the witness %s has failed: %s",
                     witness.name, witness.reason);
        else if (witness.state == WITNESS_JOINING)
            snprintf(why, REASON_SIZE, "the witness %s is joining",
                     witness.name);
    }
    return *why;
}

void status_advance(struct volume *volume)
{
    char why[REASON_SIZE];

    if (volume->phase != PHASE_FILLING && volume->phase != PHASE_OPEN)
        return;
    EACH_COPY(copy, volume, ALL_COPIES)
        announce_copy(copy);

    bool stalls = is_stalled(volume, why);
    if (stalls && !volume->was_stalled)
        storm_stage_event(volume->stage, STORM_CRITICAL, "stalled",
                          STORM_FIELDS(STORM_TEXT("reason", why)));
    volume->was_stalled = stalls;
}

void status_describe(struct volume *volume, struct partial *partial,
                     struct storm_report *report)
{
    struct witness_status witness;
    char why[REASON_SIZE] = "";
    const char *health = is_stalled(volume, why)    ? "stalled"
                         : is_degraded(volume, why) ? "degraded"
                                                    : "healthy";

    storm_report_add(
        report,
        STORM_FIELDS(STORM_TEXT("health", health), STORM_TEXT("reason", why),
                     STORM_NUMBER("bytes_unreconciled",
                                  grains_bytes(&volume->unreconciled))));
    EACH_COPY(copy, volume, ALL_COPIES)
        report_copy(copy, partial, report);
    storm_report_append(report, "witnesses", NULL);
    for (size_t i = 0; records_witness(volume->records, i, &witness); i++)
        report_witness(&witness, report);
    report_gone(volume, report);
    if (partial)
        partial_status(partial, report);
}
