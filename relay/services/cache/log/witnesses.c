#include "witnesses.h"

#include "ring.h"

/* After these come the first pages that this relay was asked to write, since a
 * mount writes its superblock. The rest are later ones, a few each second. */
static const uint64_t usual_places[] = {0, 1 * MIB, 16 * MIB, 17 * MIB};

#define USUAL (sizeof usual_places / sizeof *usual_places)
#define LATE (WITNESSES - USUAL - EARLY_WITNESSES)
#define LATE_EACH_ROUND 2
#define ROUND_MS 1000

static const uint8_t zeroes[SECTOR];

/* ---- Reading pages ---- */

struct question {
    struct witness *witness;
    struct errands *errands;
};

static void answered(void *context, struct storm_io *io, int err)
{
    struct question *question = context;

    question->witness->is_set = err == 0;
    for (size_t i = 0; i < WITNESS_SECTORS && !err; i++)
        question->witness->sums[i] =
            sector_sum((uint8_t *)io->data + i * SECTOR);
    /* A bad sector says nothing either way. */
    errand_io_done(question->errands, io, err == -EIO ? 0 : err);
}

/* Fills in the sums of those that are set. */
static int read_pages(struct log *log, struct witness *witnesses, size_t count,
                      struct storm_error *error)
{
    uint64_t size = storm_disk_geometry(log->below)->size;
    struct question questions[WITNESSES];
    struct errands errands = {0};

    for (size_t i = 0; i < count; i++) {
        witnesses[i].is_set &= witnesses[i].offset + WITNESS_SIZE <= size;
        if (!witnesses[i].is_set)
            continue;

        struct storm_io *io =
            storm_io_new(STORM_READ, witnesses[i].offset, WITNESS_SIZE, NULL);
        io->flags = STORM_UNCACHED;
        questions[i] = (struct question){&witnesses[i], errand_begin(&errands)};
        storm_io_submit(log->below, io, answered, &questions[i]);
    }

    int err = errands_wait(&errands);
    return err < 0 ? storm_fail(error, -err, "cannot read the volume: %s",
                                strerror(-err))
                   : 0;
}

/* ---- Changes to pages ---- */

static bool covers(const struct extent *extent, const struct witness *witness,
                   size_t sector)
{
    return witness->offset + sector * SECTOR - extent->offset < extent->length;
}

static bool touches(const struct extent *extent, const struct witness *witness)
{
    return witness->is_set && witness->offset < extent_end(extent) &&
           extent->offset < witness->offset + WITNESS_SIZE;
}

/* What a write or zero leaves in a sector that it covers. */
static uint32_t sum_after(const struct extent *extent, const uint8_t *data,
                          const struct witness *witness, size_t sector)
{
    uint64_t at = witness->offset + sector * SECTOR - extent->offset;

    return sector_sum(extent->op == STORM_WRITE ? data + at : zeroes);
}

void witnesses_update(struct header *header, const struct extent *extent,
                      const uint8_t *data)
{
    for (size_t i = 0; i < WITNESSES; i++) {
        struct witness *witness = &header->witnesses[i];

        if (!touches(extent, witness))
            continue;
        witness->is_set = extent->op != STORM_DISCARD;
        for (size_t sector = 0; sector < WITNESS_SECTORS; sector++)
            if (covers(extent, witness, sector))
                witness->sums[sector] =
                    sum_after(extent, data, witness, sector);
    }
}

/* ---- At an open ---- */

/* The copies of a volume need not agree on what was discarded. */
static bool may_differ(const struct log *log, uint32_t one, uint32_t other)
{
    return log->below != log->run->backend &&
           storm_disk_geometry(log->below)->flags & STORM_CAN_DISCARD &&
           (one == sector_sum(zeroes) || other == sector_sum(zeroes));
}

int witnesses_hear(struct log *log, struct hearing *hearing,
                   struct storm_error *error)
{
    const struct witness *sworn = log->header.witnesses;

    *hearing = (struct hearing){0};
    memcpy(hearing->found, sworn, sizeof hearing->found);
    if (read_pages(log, hearing->found, WITNESSES, error) < 0)
        return -error->code;
    for (size_t i = 0; i < WITNESSES; i++)
        for (size_t sector = 0; sector < WITNESS_SECTORS; sector++)
            if (hearing->found[i].is_set &&
                hearing->found[i].sums[sector] != sworn[i].sums[sector] &&
                !may_differ(log, hearing->found[i].sums[sector],
                            sworn[i].sums[sector]))
                hearing->doubts[i] |= 1 << sector;
    return 0;
}

void witnesses_explain(struct hearing *hearing, const struct record *record,
                       const uint8_t *bytes)
{
    for (size_t i = 0; i < WITNESSES; i++) {
        const struct witness *found = &hearing->found[i];

        for (size_t j = 0; j < record->count && hearing->doubts[i]; j++) {
            const struct extent *entry = &record->entries[j];
            const uint8_t *data = bytes + (entry->position - record->position);

            for (size_t sector = 0; sector < WITNESS_SECTORS; sector++)
                if (covers(entry, found, sector) &&
                    (entry->op == STORM_DISCARD ||
                     sum_after(entry, data, found, sector) ==
                         found->sums[sector]))
                    hearing->doubts[i] &= ~(1 << sector);
        }
    }
}

bool witnesses_object(const struct hearing *hearing, uint64_t *offset)
{
    for (size_t i = 0; i < WITNESSES; i++) {
        if (hearing->doubts[i]) {
            *offset = hearing->found[i].offset +
                      __builtin_ctz(hearing->doubts[i]) * SECTOR;
            return true;
        }
    }
    return false;
}

/* ---- Choosing pages ---- */

int witnesses_renew(struct log *log, struct header *header,
                    struct storm_error *error)
{
    memset(header->witnesses, 0, sizeof header->witnesses);
    for (size_t i = 0; i < USUAL; i++)
        header->witnesses[i] =
            (struct witness){.is_set = true, .offset = usual_places[i]};
    return read_pages(log, header->witnesses, USUAL, error);
}

void witnesses_nominate(struct log *log, uint64_t offset)
{
    offset -= offset % WITNESS_SIZE;
    if (log->nominees.count >=
        MAX(excess(EARLY_WITNESSES, log->sworn), LATE_EACH_ROUND))
        return;
    for (size_t i = 0; i < WITNESSES; i++)
        if (log->header.witnesses[i].is_set &&
            log->header.witnesses[i].offset == offset)
            return;
    EACH(nominee, log->nominees)
        if (*nominee == offset)
            return;
    PUSH(log->nominees, offset);
}

/* Part of a batch that is on the disk below may yet be lost from it. */
bool witnesses_are_due(const struct log *log)
{
    return log->nominees.count && !log->is_unsure && !log->is_closing &&
           (log->sworn < EARLY_WITNESSES ||
            storm_now() >= log->sworn_at + ROUND_MS);
}

void witnesses_swear(struct log *log)
{
    struct witness fresh[EARLY_WITNESSES];
    size_t count = log->nominees.count;
    uint64_t first = log->sworn;
    struct storm_error ignored;

    for (size_t i = 0; i < count; i++)
        fresh[i] =
            (struct witness){.is_set = true, .offset = log->nominees.at[i]};
    CLEAR(log->nominees);
    log->sworn += count;
    log->sworn_at = storm_now();
    if (read_pages(log, fresh, count, &ignored) < 0)
        return;

    struct header next = log->header;
    for (uint64_t number = first; number < first + count; number++) {
        size_t seat =
            number < EARLY_WITNESSES ? number : EARLY_WITNESSES + number % LATE;

        next.witnesses[USUAL + seat] = fresh[number - first];
    }
    ring_commit(log, &next, &ignored);
}
