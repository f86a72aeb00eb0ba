#include "witness.h"

#include <assert.h>
#include <errno.h>
#include <isa-l/mem_routines.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "records.h"

_Static_assert(SLOT_OFFSET(SLOTS) == RECORDS_SIZE, "the slots come last");

static void end_job(struct witness *witness)
{
    witness->step = NULL;
    witness->changed(witness->context, witness);
}

static void end_with(struct witness *witness, enum holding holding)
{
    witness->holding = holding;
    end_job(witness);
}

static void forget(struct witness *witness, const char *why)
{
    storm_fail(&witness->trouble, EAGAIN, "%s", why);
    witness->holding = HOLDS_UNREAD;
    witness->step = NULL;
    witness->is_awaited = false;
}

static void fail(struct witness *witness, const char *why)
{
    forget(witness, why);
    end_job(witness);
}

static void came_back(void *context, struct storm_io *io, int err)
{
    struct witness *witness = context;
    witness->is_submitted = false;
    if (!witness->step) {
        end_job(witness);
    } else if (err) {
        char why[128];
        snprintf(why, sizeof why, "cannot be %s: %s",
                 io->op == STORM_READ ? "read" : "written", strerror(-err));
        fail(witness, why);
    } else {
        witness->step(witness, io);
    }
    storm_io_free(io);
}

static void submit(struct witness *witness, struct storm_io *io,
                   witness_step_fn *then)
{
    assert(!witness->is_submitted);
    witness->step = then;
    witness->is_submitted = true;
    storm_timer_start(witness->deadline, witness->timeout_ms);
    storm_io_submit(witness->disk, io, came_back, witness);
}

static void read_bytes(struct witness *witness, uint64_t offset, size_t length,
                       witness_step_fn *then)
{
    submit(witness, storm_io_new(STORM_READ, offset, length, NULL), then);
}

static struct storm_io *new_write(uint64_t offset, size_t length)
{
    struct storm_io *io = storm_io_new(STORM_WRITE, offset, length, NULL);
    io->flags = STORM_FUA;
    return io;
}

/* ---- Reading ---- */

static bool is_better(const struct witness *witness,
                      const struct snapshot *snapshot)
{
    const struct label *label = &witness->label;
    if (snapshot->set != label->set && snapshot->set != label->previous)
        return false;
    if (!witness->has_snapshot)
        return true;
    if (snapshot->set != witness->snapshot.set)
        return snapshot->set == label->set;
    return snapshot_is_newer(snapshot, &witness->snapshot);
}

static void slot_read(struct witness *witness, const struct storm_io *io)
{
    size_t extent = snapshot_extent(io->data);
    if (extent > io->length) {
        read_bytes(witness, io->offset, extent, slot_read);
        return;
    }

    struct snapshot snapshot;
    enum decoded result = snapshot_decode(&snapshot, io->data, io->length);
    if (result == DECODED_UNKNOWN) {
        end_with(witness, HOLDS_UNKNOWN);
        return;
    }
    if (result == DECODED && is_better(witness, &snapshot)) {
        witness->snapshot = snapshot;
        witness->has_snapshot = true;
        witness->newest_slot = witness->slot;
    }
    if (++witness->slot < SLOTS)
        read_bytes(witness, SLOT_OFFSET(witness->slot), FORMAT_BLOCK,
                   slot_read);
    else
        end_with(witness, HOLDS_LABEL);
}

static void all_read(struct witness *witness, const struct storm_io *io)
{
    if (!isal_zero_detect(io->data, io->length))
        end_with(witness, HOLDS_NOTHING);
    else if (is_only_remnants(io->data))
        end_with(witness, HOLDS_DAMAGE);
    else
        end_with(witness, HOLDS_OTHER_DATA);
}

static enum decoded decode_head(struct witness *witness, const uint8_t *head)
{
    enum decoded result = label_decode(&witness->label, head);
    for (int bank = 0; bank < BANKS && result == DECODED; bank++) {
        struct claim *claim = &witness->claims[bank];
        enum decoded found = claim_decode(claim, head + CLAIM_OFFSET(bank));
        if (found == DECODED_UNKNOWN)
            result = found;
        else if (found != DECODED || claim->witness != witness->label.witness)
            *claim = (struct claim){0};
    }
    return result;
}

static void head_read(struct witness *witness, const struct storm_io *io)
{
    uint64_t id = witness->label.witness;
    switch (decode_head(witness, io->data)) {
    case DECODED:
        if (!witness->is_looking && witness->label.witness == id) {
            end_with(witness, HOLDS_LABEL);
            return;
        }
        witness->has_snapshot = false;
        witness->newest_slot = -1;
        witness->slot = 0;
        read_bytes(witness, SLOT_OFFSET(0), FORMAT_BLOCK, slot_read);
        return;
    case DECODED_NOTHING:
        read_bytes(witness, 0, RECORDS_SIZE, all_read);
        return;
    case DECODED_TORN:
        end_with(witness, HOLDS_DAMAGE);
        return;
    case DECODED_UNKNOWN:
        end_with(witness, HOLDS_UNKNOWN);
        return;
    }
}

static void read_head(struct witness *witness, bool is_looking)
{
    witness->is_looking = is_looking;
    read_bytes(witness, 0, HEAD_SIZE, head_read);
}

void witness_glance(struct witness *witness)
{
    read_head(witness, false);
}

/* Looks, once the leg's first attempt to connect has ended. */
static void try_to_look(struct witness *witness)
{
    const struct storm_leg_state *leg =
        witness->is_leg ? storm_leg_state(witness->disk) : NULL;
    if (leg && !leg->is_connected) {
        if (leg->trouble.code) {
            char why[sizeof leg->trouble.message + 32];
            snprintf(why, sizeof why, "cannot be reached: %s",
                     leg->trouble.message);
            forget(witness, why);
        }
    } else if (storm_disk_geometry(witness->disk)->size < RECORDS_SIZE) {
        forget(witness, "is smaller than 288 KiB");
    } else {
        witness->is_awaited = false;
        read_head(witness, true);
    }
}

void witness_look(struct witness *witness)
{
    assert(!witness_is_busy(witness));
    witness->is_awaited = true;
    storm_timer_start(witness->deadline, witness->timeout_ms);
    try_to_look(witness);
}

/* ---- Writing ---- */

static void claim_written(struct witness *witness, const struct storm_io *io)
{
    read_head(witness, true);
}

static void write_claim(struct witness *witness, const struct storm_io *last)
{
    struct storm_io *io =
        new_write(CLAIM_OFFSET(witness->claim.term % BANKS), FORMAT_BLOCK);
    claim_encode(&witness->claim, io->data);
    submit(witness, io, claim_written);
}

void witness_claim(struct witness *witness, const struct label *label,
                   uint64_t term, uint64_t relay)
{
    if (label)
        witness->label = *label;
    witness->claim = (struct claim){witness->label.witness, term, relay};
    if (label) {
        struct storm_io *io = new_write(0, FORMAT_BLOCK);
        label_encode(label, io->data);
        submit(witness, io, write_claim);
    } else {
        /* The newest slot may come from a write that failed, and be only in a
         * cache. It must be durable before the one beside it is overwritten. */
        submit(witness, storm_io_new(STORM_FLUSH, 0, 0, NULL), write_claim);
    }
}

static void slot_written(struct witness *witness, const struct storm_io *io)
{
    witness->newest_slot = witness->slot;
    read_head(witness, false);
}

void witness_store(struct witness *witness, const uint8_t *bytes, size_t length)
{
    int first = 2 * (witness->claim.term % BANKS);
    witness->slot = witness->newest_slot == first ? first + 1 : first;
    struct storm_io *io = new_write(SLOT_OFFSET(witness->slot), length);
    memcpy(io->data, bytes, length);
    submit(witness, io, slot_written);
}

/* ---- Outages ---- */

bool witness_is_busy(const struct witness *witness)
{
    return witness->is_awaited || witness->is_submitted;
}

void witness_give_up(struct witness *witness, const char *why)
{
    bool is_waiting = witness->is_submitted && witness->step;
    forget(witness, why);
    if (is_waiting && witness->is_leg)
        storm_leg_reset(witness->disk, why);
}

static void deadline_passed(void *context)
{
    struct witness *witness = context;
    if (!witness->step && !witness->is_awaited)
        return;
    char why[64];
    snprintf(why, sizeof why, "has not answered for %g s",
             witness->timeout_ms / 1000.0);
    witness_give_up(witness, why);
    end_job(witness);
}

void witness_leg_changed(struct witness *witness)
{
    const struct storm_leg_state *leg = storm_leg_state(witness->disk);
    bool is_in_use = witness->step || witness->holding != HOLDS_UNREAD;
    /* What comes back after an outage may hold anything. */
    if (witness->is_awaited || (is_in_use && !leg->is_connected)) {
        try_to_look(witness);
        if (!witness->step && !witness->is_awaited)
            end_job(witness);
    }
}

void witness_start(struct witness *witness)
{
    witness->deadline = storm_timer_new(deadline_passed, witness);
}

void witness_stop(struct witness *witness)
{
    storm_timer_free(witness->deadline);
}

/* ---- What was found ---- */

const struct snapshot *witness_record(const struct witness *witness)
{
    bool has_record = witness->holding == HOLDS_LABEL &&
                      witness->has_snapshot &&
                      witness->snapshot.set == witness->label.set;
    return has_record ? &witness->snapshot : NULL;
}

uint64_t witness_term(const struct witness *witness)
{
    uint64_t term = witness_record(witness) ? witness->snapshot.term : 0;
    for (int bank = 0; bank < BANKS; bank++)
        term = MAX(term, witness->claims[bank].term);
    return term;
}

bool witness_is_claimed(const struct witness *witness, uint64_t term,
                        uint64_t relay)
{
    const struct claim *claim = &witness->claims[term % BANKS];
    return witness->holding == HOLDS_LABEL && claim->term == term &&
           claim->relay == relay;
}

const char *witness_lack(const struct witness *witness)
{
    switch (witness->holding) {
    case HOLDS_UNREAD:
        return witness->trouble.message;
    case HOLDS_NOTHING:
        return "is blank";
    case HOLDS_LABEL:
        return witness->label.previous && !witness_record(witness)
                   ? "was left by a choice or format that did not finish"
                   : "has lost its records";
    case HOLDS_DAMAGE:
        return "has lost its label";
    case HOLDS_UNKNOWN:
        return "holds records that this version of StorM cannot read";
    case HOLDS_OTHER_DATA:
        break;
    }
    return "holds other data, which is never overwritten";
}
