/* The replicate service: several plain copies below, one volume above.
 *
 * volume.h has the invariants; read it first. Then, from the bottom up:
 *
 *   ledger, marks     what goes into the record; records/ makes that durable
 *   copies, parts     the states of a copy, and requests to one
 *   reads, writes     the data path, on request.h; with only=, selective
 *   fitness, admit    which copy may join
 *   mend, repair      making copies equal; verify only compares them
 *   settle, growth    what is recorded later, in the background
 *   founding, assembly, stopping, status, options
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "admit.h"
#include "assembly.h"
#include "copies.h"
#include "growth.h"
#include "options.h"
#include "parts.h"
#include "reads.h"
#include "repair.h"
#include "request.h"
#include "selective.h"
#include "settle.h"
#include "status.h"
#include "stopping.h"
#include "verify.h"
#include "writes.h"

struct replicate {
    struct volume *volume;
    struct selective selective; /* All zeroes without only=. */
    struct assembly assembly;
    struct stopping stopping;
    struct verify verify;
    bool awaits_partial; /* To be quiet. */
};

/* ---- Taking the next steps ---- */

static void advance_background(struct replicate *replicate)
{
    struct volume *volume = replicate->volume;

    copies_advance(volume);
    if (volume->is_started && growth_advance(volume) && volume->is_selective)
        partial_resize(replicate->selective.partial, volume->size);
    if (volume->is_selective || volume_is_read_only(volume))
        return;
    if (volume->is_started || volume->phase == PHASE_FILLING)
        repair_advance(volume);
    settle_advance(volume);
}

static void advance(void *context)
{
    struct replicate *replicate = context;
    struct volume *volume = replicate->volume;

    volume->wake_at = NEVER;
    if (volume->phase == PHASE_IDLE || volume->phase == PHASE_CLOSED)
        return;
    parts_advance(volume);
    if (volume->phase >= PHASE_CHECKING && volume->phase <= PHASE_OPEN)
        admit_advance(volume);
    if (volume->phase == PHASE_FILLING || volume->phase == PHASE_OPEN)
        advance_background(replicate);
    if (volume->is_selective)
        selective_advance(&replicate->selective);
    requests_advance(volume);
    verify_advance(&replicate->verify);
    status_advance(volume);
    assembly_advance(&replicate->assembly);
    if (volume->phase == PHASE_STOPPING)
        stopping_advance(&replicate->stopping,
                         replicate->awaits_partial ||
                             replicate->verify.is_stepping);
    if (volume->phase >= PHASE_FILLING && !replicate->stopping.is_closing)
        writes_advance(volume);
}

/* ---- What the records tell ---- */

static void records_changed(void *context)
{
    volume_wake(context, 0);
}

static void witness_changed(void *context, const struct witness_status *status)
{
    status_announce_witness(context, status);
}

/* It stays up: a relay that ended would be started again, and fight back. */
static void fenced(void *context, const char *why)
{
    struct volume *volume = context;

    snprintf(volume->halted, sizeof volume->halted, "%s", why);
    storm_stage_event(volume->stage, STORM_CRITICAL, "fenced",
                      STORM_FIELDS(STORM_TEXT("reason", why)));
    EACH_COPY(copy, volume, ALL_COPIES)
        copy_hang_up(copy, "this relay is fenced");
}

static const struct records_hooks hooks = {
    .committed = records_changed,
    .witness_changed = witness_changed,
    .trouble_changed = records_changed,
    .fenced = fenced,
};

/* ---- Life cycle ---- */

static void take_legs(struct volume *volume)
{
    /* The service has its own time-outs. This one is for a silent target. */
    uint64_t patience = volume->timeout_ms;
    const char *name;

    volume->records = records_new(assembly_patience(volume), &hooks, volume);
    volume->record = records_draft(volume->records);
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy_is_taken(copy))
            storm_leg_take(copy->disk, patience, admit_leg_changed, copy);
    }
    for (size_t i = 0; i < volume->witness_count; i++) {
        const struct witness *witness = &volume->witnesses[i];

        storm_leg_take(witness->disk, patience, records_leg_changed,
                       volume->records);
        records_add_leg(volume->records, witness->name, witness->disk);
    }
    for (size_t i = 0; (name = storm_stage_option(volume->stage, "retire", i));
         i++)
        records_retire(volume->records, name);
}

static void replicate_destroy(void *self)
{
    struct replicate *replicate = self;

    verify_free(&replicate->verify);
    selective_destroy(&replicate->selective);
    volume_free(replicate->volume);
    free(replicate);
}

static int replicate_create(struct storm_stage *stage, void **self,
                            struct storm_error *error)
{
    struct replicate *replicate = storm_allocate(sizeof *replicate);
    struct volume *volume = volume_new(stage, advance, replicate);

    *replicate = (struct replicate){.volume = volume, .verify.volume = volume};
    if (options_read(volume, error) < 0)
        goto failed;
    take_legs(volume);
    if (volume->is_selective &&
        selective_create(&replicate->selective, volume, error) < 0)
        goto failed;
    replicate->verify.partial = replicate->selective.partial;
    *self = replicate;
    return 0;

failed:
    replicate_destroy(replicate);
    return -error->code;
}

static void replicate_assemble(void *self)
{
    struct replicate *replicate = self;

    assembly_start(&replicate->assembly, replicate->volume,
                   &replicate->selective);
}

static void replicate_start(void *self)
{
    struct volume *volume = ((struct replicate *)self)->volume;

    volume->is_started = true;
    volume_wake(volume, 0);
}

static void replicate_submit(void *self, struct storm_io *io)
{
    struct replicate *replicate = self;

    if (replicate->volume->is_selective)
        selective_submit(&replicate->selective, io);
    else if (io->op == STORM_READ)
        reads_submit(replicate->volume, io);
    else
        writes_submit(replicate->volume, io);
}

static void replicate_resize(void *self)
{
    growth_notice(((struct replicate *)self)->volume);
}

static void partial_is_quiet(void *context)
{
    struct replicate *replicate = context;

    replicate->awaits_partial = false;
    volume_wake(replicate->volume, 0);
}

static void replicate_quiesce(void *self, storm_callback_fn *done,
                              void *context)
{
    struct replicate *replicate = self;

    stopping_start(&replicate->stopping, replicate->volume, done, context);
    if (replicate->volume->is_selective) {
        replicate->awaits_partial = true;
        partial_quiesce(replicate->selective.partial, partial_is_quiet,
                        replicate);
    }
}

/* ---- The control socket ---- */

static void replicate_status(void *self, struct storm_report *report)
{
    struct replicate *replicate = self;
    const struct selective *selective = &replicate->selective;

    status_advance(replicate->volume);
    status_describe(replicate->volume,
                    selective->is_started ? selective->partial : NULL, report);
    verify_status(&replicate->verify, report);
}

static int rebuild(struct volume *volume, const char *name,
                   struct storm_error *error)
{
    struct copy *copy = volume_find(volume, name);

    if (!copy || !copy->disk)
        return storm_fail(error, ENOENT, "no copy is named \"%s\"", name);
    if (copy->is_retired)
        return storm_fail(error, EINVAL, "%s is retired", name);
    if (copy_is_current(copy) &&
        !(volume_copies(volume, COPY_TRUSTED) & ~COPY_BIT(copy)))
        return storm_fail(error, EBUSY,
                          "%s is the last current copy that can be reached",
                          name);
    copy_rebuild_whole(copy);
    return 0;
}

static int list_differences(struct replicate *replicate, const char *text,
                            struct storm_report *report,
                            struct storm_error *error)
{
    size_t digits = strspn(text, "0123456789");

    if (text[digits] || digits > 19)
        return storm_fail(error, EINVAL,
                          "differences takes an offset in bytes, not \"%s\"",
                          text);
    differences_report(&replicate->verify.differences, replicate->volume,
                       strtoull(text, NULL, 10), report);
    return 0;
}

static int replicate_command(void *self, const char *action,
                             const char *argument, struct storm_report *report,
                             struct storm_error *error)
{
    struct replicate *replicate = self;
    struct volume *volume = replicate->volume;

    argument = argument ? argument : "";
    if (!strcmp(action, "differences"))
        return list_differences(replicate, argument, report, error);
    if (strcmp(action, "verify") && strcmp(action, "rebuild"))
        return storm_fail(error, EINVAL,
                          "the actions are verify, differences and rebuild");
    if (*volume->halted)
        return storm_fail(error, ESTALE, "%s", volume->halted);
    if (volume->phase != PHASE_OPEN || volume_is_read_only(volume))
        return storm_fail(error, EAGAIN, "the volume is not being served");
    return !strcmp(action, "verify")
               ? verify_start(&replicate->verify, argument, error)
               : rebuild(volume, argument, error);
}

const struct storm_service storm_replicate = {
    STORM_ABI,
    .name = "replicate",
    .description = "Keeps copies of the volume, and never serves a stale one.",
    .options = replicate_options,
    /* Not STORM_ZERO: a leg would write the zeroes anyway, and in pieces from
     * above, each has a time-out of its own. */
    .ops = STORM_BASIC_OPS | STORM_OP_BIT(STORM_DISCARD),
    .create = replicate_create,
    .assemble = replicate_assemble,
    .start = replicate_start,
    .submit = replicate_submit,
    .resize = replicate_resize,
    .quiesce = replicate_quiesce,
    .status = replicate_status,
    .command = replicate_command,
    .destroy = replicate_destroy,
};
