/* Write-back: a disk whose writes end once they are durable in a log on another
 * volume, from which they drain to the disk below.
 * doc/source/contributor/cache.rst has the format, and says why it is safe. */
#pragma once

#include <storm/service.h>

struct log;

struct log_config {
    struct storm_stage *stage;
    struct storm_disk *leg;
    const char *volume; /* What the log is tied to; NULL for the LUN. */
    bool is_adopted;    /* A person has said to use it, whatever it holds. */
};

struct log *log_new(const struct log_config *config);
void log_free(struct log *log);

/* Worker. Does what the relay was started for. If requests are to go through
 * the log, it changes *disk to one that does so. */
int log_open(struct log *log, struct storm_disk **disk,
             struct storm_error *error);
/* Worker. Leaves the log's volume blank. */
int log_erase(struct log *log, struct storm_error *error);
/* Drains it. If that fails, so does each flush afterwards. */
void log_close(struct log *log, storm_callback_fn *done, void *context);

/* Whether another relay has taken the log, so that nothing may be served. */
bool log_is_lost(const struct log *log);

/* Drains every write that has ended, and calls done, perhaps inside this call.
 * After a success the disk below is as the volume was at one moment, and stays
 * so until log_resume. */
void log_pause(struct log *log, void (*done)(void *context, int err),
               void *context);
void log_resume(struct log *log);

/* The most that it can come to. */
size_t log_most_memory(const struct log *log);
/* For these two, log may be NULL. The actions are drain, pause and resume. */
void log_status(const struct log *log, struct storm_report *report);
int log_command(struct log *log, const char *action, const char *argument,
                struct storm_report *report, struct storm_error *error);
