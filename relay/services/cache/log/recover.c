#include "recover.h"

#include <inttypes.h>

#include "ring.h"
#include "volume.h"
#include "witnesses.h"

/* So many of the longest records are read at once. Past the last one, that is
 * how far a later one is looked for. */
#define WINDOW_RECORDS 4

#define WAYS_OUT                                                               \
    "; adopt-log=yes applies it all the same, and --format --force with the "  \
    "cache as the only service drops it"

static int flush(struct storm_disk *disk, const char *name,
                 struct storm_error *error)
{
    struct errands errands = {0};

    storm_io_submit(disk, storm_io_new(STORM_FLUSH, 0, 0, NULL), errand_io_done,
                    errand_begin(&errands));

    int err = errands_wait(&errands);
    return err < 0 ? storm_fail(error, -err, "cannot flush the %s: %s", name,
                                strerror(-err))
                   : 0;
}

/* ---- The records ---- */

static int check_fit(const struct log *log, const struct record *record,
                     struct storm_error *error)
{
    const struct storm_geometry *volume = storm_disk_geometry(log->below);

    for (size_t i = 0; i < record->count; i++) {
        const struct extent *entry = &record->entries[i];

        if (extent_end(entry) > volume->size ||
            (entry->offset | entry->length) % volume->block_size)
            return storm_fail(error, ERANGE,
                              "the log has writes for a larger volume, or one "
                              "with smaller blocks");
    }
    if (log->entries + record->count > MOST_ENTRIES ||
        log_used(log) + record_size(record) > log->header.ring_size)
        return storm_fail(error, EBADMSG, "the log holds more than it can");
    return 0;
}

/* A record is written only after the one before it is durable. So one that
 * follows a gap shows that the gap is damage, and no write that was cut short.
 */
static bool has_later_record(const struct log *log, const uint8_t *bytes,
                             size_t length)
{
    struct record record = {.id = log->header.id};

    for (size_t at = LOG_BLOCK; at < length; at += LOG_BLOCK) {
        record.position = log->head + at;
        if (record_parse(&record, bytes + at, length - at))
            return true;
    }
    return false;
}

/* Returns how many there were, or an error. */
static int enter_records(struct log *log, const uint8_t *bytes, size_t length,
                         struct hearing *hearing, struct storm_error *error)
{
    struct record record = {.id = log->header.id, .position = log->head};
    int count = 0;

    for (size_t at = 0; record_parse(&record, bytes + at, length - at);
         count++) {
        if (check_fit(log, &record, error) < 0)
            return -error->code;
        witnesses_explain(hearing, &record, bytes + at);
        log_enter(log, &record, bytes + at);
        at += record_size(&record);
        record.position = log->head;
    }
    return count;
}

static int scan(struct log *log, struct hearing *hearing, bool *is_damaged,
                struct storm_error *error)
{
    size_t length = WINDOW_RECORDS * record_limit(log->header.ring_size);
    int found;

    do {
        uint8_t *bytes;

        found = ring_read(log, log->head, length, &bytes, error)
                    ?: enter_records(log, bytes, length, hearing, error);
        if (found == 0)
            *is_damaged = log->head < log->header.head ||
                          has_later_record(log, bytes, length);
        free(bytes);
    } while (found > 0);
    return found;
}

/* ---- Whether they count ---- */

static int judge(const struct log *log, const struct storm_footing *identity,
                 const struct hearing *hearing, bool is_damaged,
                 struct storm_error *error)
{
    uint64_t offset;

    if (is_damaged)
        return storm_fail(error, EBADMSG,
                          "the log is damaged at position %" PRIu64
                          ", and acknowledged writes are lost; adopt-log=yes "
                          "goes on with those before it",
                          log->head);
    if (!log->entries)
        return 0;
    if (memcmp(identity->version, log->header.identity.version,
               sizeof identity->version))
        return storm_fail(error, ESTALE,
                          "the log has not drained, and is for another version "
                          "of the volume or other services below" WAYS_OUT);
    if (witnesses_object(hearing, &offset))
        return storm_fail(error, ESTALE,
                          "the log has not drained, but the volume was written "
                          "without it (at byte %" PRIu64 ")" WAYS_OUT,
                          offset);
    return 0;
}

static void announce(const struct log *log, const struct storm_error *objection)
{
    if (objection->code)
        storm_stage_event(
            log->config.stage, STORM_WARNING, "log-adopted",
            STORM_FIELDS(STORM_TEXT("reason", objection->message)));
    if (log->entries)
        storm_stage_event(log->config.stage, STORM_INFO, "log-recovered",
                          STORM_FIELDS(STORM_NUMBER("bytes", log_used(log)),
                                       STORM_NUMBER("requests", log->entries)));
}

/* ---- Opening ---- */

/* Its write may have failed. Storage that has failed to flush a block can go on
 * showing it, and never try again. */
static int rewrite_last(struct log *log, struct storm_error *error)
{
    size_t length = log->head - log->last;
    uint8_t *bytes;
    int err = ring_read(log, log->last, length, &bytes, error)
                  ?: ring_write(log, log->last, bytes, length, error);

    free(bytes);
    return err;
}

static int begin_serving(struct log *log, const struct storm_footing *identity,
                         bool is_disputed, bool is_damaged,
                         struct storm_error *error)
{
    struct header next = log->header;

    next.identity = *identity;
    next.head = log->head;
    log->is_unsure = log->entries > 0;
    if ((!log_is_empty(log) && rewrite_last(log, error) < 0) ||
        (is_damaged && ring_wipe_free(log, error) < 0) ||
        ((!log->entries || is_disputed) &&
         witnesses_renew(log, &next, error) < 0))
        return -error->code;
    return ring_commit(log, &next, error);
}

/* What a relay that died has left may be readable, and yet not durable. Nothing
 * waits between reading the header and taking it, since that relay may live. */
static int open_header(struct log *log, bool to_serve,
                       struct storm_error *objection, struct storm_error *error)
{
    if (volume_check(log, error) < 0 ||
        (to_serve && flush(log->config.leg, "log", error) < 0) ||
        ring_read_header(log, &log->header, error) < 0 ||
        volume_check_header(log, &log->header, error) < 0)
        return -error->code;
    if (volume_check_owner(log, &log->header, objection) < 0 &&
        !log->config.is_adopted)
        return -(*error = *objection).code;
    log->head = log->header.tail;
    if (!to_serve)
        return 0;
    return ring_take(log, error) ?: flush(log->below, "volume", error);
}

int recover(struct log *log, bool to_serve, struct storm_error *error)
{
    bool is_erasing = log->run->purpose == STORM_TO_ERASE, is_damaged = false;
    struct storm_footing identity = volume_identity(log);
    uint64_t losses = storm_cache_losses();
    struct storm_error objection = {0};
    struct hearing hearing = {0};

    if (open_header(log, to_serve, &objection, error) < 0)
        return -error->code;
    log->sums = zeroed(log->header.ring_size / SECTOR * sizeof *log->sums);
    if ((!is_erasing && witnesses_hear(log, &hearing, error) < 0) ||
        scan(log, &hearing, &is_damaged, error) < 0)
        return -error->code;
    if (losses != storm_cache_losses())
        return storm_fail(error, EAGAIN,
                          "a connection ended while the log was being read");

    if (!is_erasing &&
        judge(log, &identity, &hearing, is_damaged, &objection) < 0 &&
        !log->config.is_adopted)
        return -(*error = objection).code;
    announce(log, &objection);
    return to_serve ? begin_serving(log, &identity, objection.code, is_damaged,
                                    error)
                    : 0;
}
