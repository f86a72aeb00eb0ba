#include "state.h"

void log_enter(struct log *log, const struct record *record,
               const uint8_t *bytes)
{
    for (size_t at = LOG_BLOCK; at < LOG_BLOCK + record->data_length;
         at += SECTOR)
        *log_sum_at(log, record->position + at) = sector_sum(bytes + at);
    for (size_t i = 0; i < record->count; i++)
        extents_put(&log->index, record->entries[i]);
    if (log_is_empty(log))
        log->dirty_since = storm_now();
    log->appended_at = storm_now();
    log->entries += record->count;
    log->zero_bytes += record->zero_length;
    log->last = log->head;
    log->head += record_size(record);
}

void log_note_trouble(struct log *log, struct storm_error *trouble,
                      const struct storm_error *now)
{
    bool was_well = !log->append_trouble.code && !log->drain_trouble.code;

    if (now && !trouble->code)
        storm_stage_event(log->config.stage, STORM_ERROR, "log-failed",
                          STORM_FIELDS(STORM_TEXT("reason", now->message)));
    if (now)
        *trouble = *now;
    else
        trouble->code = 0;
    if (!was_well && !log->append_trouble.code && !log->drain_trouble.code)
        storm_stage_event(log->config.stage, STORM_INFO, "log-restored", NULL);
}

void errand_io_done(void *errands, struct storm_io *io, int err)
{
    storm_io_free(io);
    errand_done(errands, err);
}
