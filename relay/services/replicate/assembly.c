#include "assembly.h"

#include <errno.h>
#include <stdio.h>

#include "admit.h"
#include "founding.h"
#include "ledger.h"

#define CANNOT_TELL "cannot tell which copy is current: "
#define UNREACHABLE "no current copy can be reached: "
#define CHOICES "--choose NAME declares a copy current"
#define RESCUE_FIRST                                                           \
    "; get the files back from the partial copy first, since a choice "        \
    "overwrites it"

/* Somebody waits for a choice, and some members are likely to be dead. */
#define CHOICE_PATIENCE_MS 5000

uint64_t assembly_patience(const struct volume *volume)
{
    return volume->run->purpose == STORM_TO_CHOOSE ? CHOICE_PATIENCE_MS
                                                   : volume->timeout_ms;
}

static void go(struct assembly *assembly, void (*step)(struct assembly *))
{
    assembly->step = step;
    volume_wake(assembly->volume, 0);
}

/* ---- Ending ---- */

/* Nothing more is done to a volume that did not open. */
static void end_closed(struct assembly *assembly,
                       const struct storm_error *error)
{
    assembly->step = NULL;
    assembly->volume->phase = PHASE_IDLE;
    storm_stage_assembled(assembly->volume->stage, NULL, NULL, error);
}

/* Why comes first, and may be cut short; the choices must not be. */
static void end_asking(struct assembly *assembly, int code, const char *verdict,
                       const char *why)
{
    struct storm_error error;
    char names[160] = "";

    EACH_COPY(copy, assembly->volume, ALL_COPIES) {
        if (copy->disk && !copy->is_retired && !copy->is_partial &&
            !(assembly->volume->is_selective && copy->index))
            append_text(names, sizeof names, "%s%s", *names ? ", " : "",
                        copy->name);
    }
    storm_fail(&error, code, "%s%.260s; " CHOICES " (%s)", verdict, why, names);
    end_closed(assembly, &error);
}

static void end_open(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;
    struct storm_geometry exported = {
        .size = volume->size,
        .block_size = volume->record->block_size,
        .flags = STORM_CAN_DISCARD,
    };

    EACH_COPY(copy, volume, volume_copies(volume, COPY_TRUSTED)) {
        uint32_t flags = storm_disk_geometry(copy->disk)->flags;

        exported.flags &= flags | ~STORM_CAN_DISCARD;
        exported.flags |= flags & STORM_READ_ONLY;
    }
    volume->phase = PHASE_OPEN;
    volume->settling.is_needed = ledger_has_intent(volume);
    go(assembly, NULL);
    storm_stage_assembled(volume->stage, &exported, volume->record->identity,
                          NULL);
}

/* Returns whether it has ended the assembly. */
static bool has_lost_records(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;
    const char *why = *volume->halted ? volume->halted
                      : volume_is_read_only(volume)
                          ? NULL
                          : records_trouble(volume->records);
    struct storm_error error;

    if (why) {
        storm_fail(&error, EAGAIN, "%s", why);
        end_closed(assembly, &error);
    }
    return why;
}

static const char *why_out(const struct copy *copy)
{
    return copy_is_connected(copy) && *copy->reason ? copy->reason
                                                    : copy_absence(copy);
}

/* ---- The first copy ---- */

static void fill(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;
    struct storm_error error;
    bool is_done = true;

    if (has_lost_records(assembly) || admit_is_busy(volume))
        return;
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->is_retired)
            continue;
        if (!(volume_takers(volume) & COPY_BIT(copy))) {
            storm_fail(&error, EIO,
                       "the first copy was cut short by %s: %s; the records "
                       "are made, and serving carries it on",
                       copy->name, why_out(copy));
            end_closed(assembly, &error);
            return;
        }
        is_done &= (copy->state == COPY_TRUSTED || copy->is_whole) &&
                   ledger_is_durable(volume, copy->ticket);
    }
    if (is_done)
        end_open(assembly);
}

static void proceed(struct assembly *assembly)
{
    if (assembly->is_formatting) {
        assembly->volume->phase = PHASE_FILLING;
        go(assembly, fill);
    } else {
        end_open(assembly);
    }
}

static void selective_opened(void *context, const struct storm_error *error)
{
    struct assembly *assembly = context;

    if (!error) {
        proceed(assembly);
        /* Partial copies have waited for this, and must not look refused. */
        admit_advance(assembly->volume);
    } else if (error->code == ESTALE) {
        char why[REASON_SIZE];

        snprintf(why, sizeof why, "%.170s" RESCUE_FIRST, error->message);
        end_asking(assembly, ESTALE, CANNOT_TELL, why);
    } else {
        end_closed(assembly, error);
    }
}

static void await_selective(struct assembly *assembly)
{
    has_lost_records(assembly);
}

/* ---- Judging the copies ---- */

static void end_unreachable(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;
    char why[REASON_SIZE] = "";
    bool may_return = false, is_blank = false;

    EACH_COPY(copy, volume, volume_copies(volume, COPY_SUSPECT)) {
        append_text(why, sizeof why, "%s%s: %s", *why ? "; " : "", copy->name,
                    why_out(copy));
        may_return |=
            copy->disk && !(copy->is_refused && copy_is_connected(copy));
        is_blank |= copy->missed.count;
    }
    end_asking(assembly, may_return ? EAGAIN : ESTALE,
               is_blank && !may_return ? CANNOT_TELL : UNREACHABLE, why);
}

static int check_erasable(struct volume *volume, struct storm_error *error)
{
    EACH_COPY(copy, volume, ~volume_takers(volume)) {
        if (!copy->is_retired)
            return storm_fail(error, copy_is_connected(copy) ? EIO : EAGAIN,
                              "nothing was erased, since it would not reach "
                              "%s: %s",
                              copy->name, why_out(copy));
    }
    return 0;
}

static void judge(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;
    struct storm_error error;

    if (has_lost_records(assembly) || admit_is_busy(volume))
        return;
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->differs) {
            storm_fail(&error, ESTALE, "%s: %s, or the records are old",
                       copy->name, copy->reason);
            end_asking(assembly, ESTALE, CANNOT_TELL, error.message);
            return;
        }
        if (!copy_is_connected(copy))
            copy_explain(copy, "%s", copy_absence(copy));
    }
    if (!volume_copies(volume, COPY_TRUSTED)) {
        end_unreachable(assembly);
    } else if (volume->run->purpose == STORM_TO_ERASE &&
               check_erasable(volume, &error) < 0) {
        end_closed(assembly, &error);
    } else if (volume->is_selective && !volume_is_read_only(volume)) {
        assembly->step = await_selective;
        selective_open(assembly->selective, selective_opened, assembly);
    } else {
        proceed(assembly);
    }
}

static void load(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;

    ledger_load(volume);
    if (!volume_copies(volume, COPY_SUSPECT)) {
        end_asking(
            assembly, ESTALE, CANNOT_TELL,
            "the one full copy was found to have lost data" RESCUE_FIRST);
    } else if (volume->is_selective && !copy_is_current(&volume->copies[0])) {
        end_asking(assembly, ESTALE, UNREACHABLE,
                   "only= needs the back end to be current, and it is not; "
                   "serve without only= until it is in-sync");
    } else {
        volume->phase = PHASE_CHECKING;
        go(assembly, judge);
    }
}

/* ---- Finding the record ---- */

static void gather(struct assembly *assembly);

static void records_found(void *context, enum records_outcome outcome,
                          const struct storm_error *error)
{
    struct assembly *assembly = context;

    assembly->has_records = true;
    assembly->outcome = outcome;
    if (error)
        assembly->error = *error;
    go(assembly, gather);
}

static void find_records(struct assembly *assembly, bool claims)
{
    assembly->has_records = false;
    assembly->is_claimed = claims;
    (claims ? records_open : records_read)(assembly->volume->records,
                                           records_found, assembly);
}

static void founded(void *context, const struct storm_error *error)
{
    struct assembly *assembly = context;

    if (assembly->volume->phase != PHASE_GATHERING)
        return;
    if (error || assembly->volume->run->purpose == STORM_TO_CHOOSE)
        end_closed(assembly, error);
    else
        load(assembly);
}

static void end_without_records(struct assembly *assembly, const char *where)
{
    char why[REASON_SIZE];

    snprintf(why, sizeof why,
             "there are no records %s%.120s; --format copies the back end to "
             "blank replicas",
             where ? "in " : "on the witnesses", where ? where : "");
    end_asking(assembly, ENODATA, CANNOT_TELL, why);
}

static bool have_legs_answered(struct volume *volume)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        const struct storm_leg_state *leg = storm_leg_state(copy->disk);
        const struct record_copy *entry =
            record_find(volume->record, copy->name);
        bool matters =
            !copy->is_retired || (entry && entry->state == RECORD_IN_SYNC);

        if (matters && !leg->is_connected && !leg->trouble.code)
            return false;
    }
    return true;
}

static void gather(struct assembly *assembly)
{
    struct volume *volume = assembly->volume;
    const struct storm_run *run = volume->run;
    bool is_proven = assembly->outcome == RECORDS_OK;
    /* A service above may be formatted on copies that are there already. */
    bool keeps_records = run->flags & STORM_BELOW_DATA_OWNER &&
                         records_exist(volume->records) &&
                         (is_proven || !(run->flags & STORM_FORCED));

    if (!assembly->has_records || (!have_legs_answered(volume) &&
                                   !volume_is_time(volume, assembly->deadline)))
        return;
    assembly->step = NULL;
    if (run->purpose == STORM_TO_CHOOSE) {
        found_by_choice(volume, founded, assembly);
    } else if (run->purpose == STORM_TO_FORMAT && !assembly->is_claimed &&
               !keeps_records) {
        assembly->is_formatting = true;
        found_by_format(volume, founded, assembly);
    } else if (assembly->outcome == RECORDS_NONE) {
        end_without_records(assembly, volume->state_path);
    } else if (!is_proven) {
        end_asking(assembly, assembly->error.code, CANNOT_TELL,
                   assembly->error.message);
    } else if (!assembly->is_claimed && !volume_is_read_only(volume)) {
        find_records(assembly, true);
    } else {
        load(assembly);
    }
}

void assembly_start(struct assembly *assembly, struct volume *volume,
                    struct selective *selective)
{
    enum storm_purpose purpose = volume->run->purpose;
    struct storm_error error;
    struct storm_disk *file;

    *assembly = (struct assembly){
        .volume = volume,
        .selective = selective,
        .deadline = storm_now() + assembly_patience(volume),
    };
    volume->phase = PHASE_GATHERING;
    if (volume->state_path) {
        if (storm_stage_open_file(volume->stage, volume->state_path,
                                  RECORDS_SIZE, &file, &error) < 0) {
            if (error.code == ENOENT && purpose != STORM_TO_FORMAT &&
                purpose != STORM_TO_CHOOSE)
                end_without_records(assembly, volume->state_path);
            else
                end_closed(assembly, &error);
            return;
        }
        records_add_file(volume->records, STATE_FILE_NAME, file);
    }
    find_records(assembly,
                 purpose == STORM_TO_SERVE || purpose == STORM_TO_ERASE);
}

void assembly_advance(struct assembly *assembly)
{
    if (assembly->step && assembly->volume->phase < PHASE_OPEN)
        assembly->step(assembly);
}
