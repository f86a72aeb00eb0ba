#include "keeper.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "backup.h"
#include "rotate.h"
#include "slots.h"

enum action {
    ADD_KEY,
    REMOVE_KEY,
    HEADER_BACKUP,
};

struct job {
    struct keeper *keeper;
    struct storm_report *report;
    enum action action;
    struct passphrase keys[2];
    char path[PATH_MAX];

    /* What the worker found. */
    int err;
    struct storm_error error, doubt;
    struct luks_header header;
    char digest[LUKS_DIGEST_SIZE]; /* Empty if the header could not be read. */
};

static void free_job(struct job *job)
{
    passphrase_forget(&job->keys[0]);
    passphrase_forget(&job->keys[1]);
    free(job);
}

/* ---- On the worker ---- */

static int act(struct job *job, struct luks *luks)
{
    const struct volume_key *key = &job->keeper->key;

    switch (job->action) {
    case ADD_KEY:
        return rotate_add(luks, key, job->keys[0], &job->error);
    case REMOVE_KEY:
        return rotate_remove(luks, key, job->keys[0], job->keys[1], &job->doubt,
                             &job->error);
    default:
        return backup_save(luks, job->path, &job->error);
    }
}

static void work(void *context)
{
    struct job *job = context;
    struct storm_disk *disk = storm_stage_below(job->keeper->stage);
    struct storm_error ignored;
    struct luks luks;

    if ((job->err = luks_load(&luks, disk, &job->error)) < 0)
        return;
    if ((job->err = act(job, &luks)) < 0) {
        /* Only the disk knows how far the action got. */
        luks_close(&luks);
        if (job->err == -ETIMEDOUT || luks_load(&luks, disk, &ignored) < 0)
            return;
    }
    job->header = luks.header;
    luks_digest(&luks, job->digest);
    luks_close(&luks);
}

/* ---- On the loop ---- */

static void announce(const struct job *job)
{
    const struct keeper *keeper = job->keeper;

    if (*job->digest && strcmp(job->digest, keeper->digest))
        storm_stage_event(
            keeper->stage, STORM_INFO, "header-changed",
            STORM_FIELDS(STORM_TEXT("header_digest", job->digest)));
    if (!job->err && job->doubt.code)
        storm_stage_event(
            keeper->stage, STORM_WARNING, "slot-not-tried",
            STORM_FIELDS(STORM_TEXT("reason", job->doubt.message)));
}

static void finish(void *context)
{
    struct job *job = context;
    struct keeper *keeper = job->keeper;

    announce(job);
    if (*job->digest)
        strcpy(keeper->digest, job->digest);
    if (!job->err)
        storm_report_add(job->report, STORM_FIELDS(STORM_TEXT("header_digest",
                                                              job->digest)));
    if (!job->err && job->action == HEADER_BACKUP)
        backup_describe(&job->header, job->report);
    storm_report_finish(job->report, job->err ? &job->error : NULL);
    free_job(job);

    keeper->is_busy = false;
    if (keeper->quiet)
        keeper->quiet(keeper->quiet_context);
}

/* Whether text is exactly count keys, in hex, with a space between them. */
static bool parse_keys(struct passphrase *keys, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++) {
        size_t digits = strcspn(text, " ");
        struct passphrase hex = {storm_allocate(digits + 1), digits};

        *(char *)mempcpy(hex.bytes, text, digits) = '\0';
        keys[i] = (struct passphrase){storm_allocate(digits / 2), digits / 2};

        int length = storm_hex_decode((uint8_t *)keys[i].bytes, keys[i].length,
                                      hex.bytes);
        passphrase_forget(&hex);
        if (length <= 0 || text[digits] != (i + 1 < count ? ' ' : '\0'))
            return false;
        text += digits + 1;
    }
    return true;
}

/* An error quotes nothing, since a key could be in the wrong place. */
static int parse(struct job *job, const char *action, const char *argument,
                 struct storm_error *error)
{
    if (!strcmp(action, "add-key")) {
        job->action = ADD_KEY;
        if (!parse_keys(job->keys, 1, argument))
            return storm_fail(error, EINVAL, "add-key takes a key, in hex");
    } else if (!strcmp(action, "remove-key")) {
        job->action = REMOVE_KEY;
        if (!parse_keys(job->keys, 2, argument))
            return storm_fail(error, EINVAL,
                              "remove-key takes the old key and the key to "
                              "keep, in hex, with a space between them");
    } else if (!strcmp(action, "header-backup")) {
        job->action = HEADER_BACKUP;
        if (*argument != '/' || strlen(argument) >= sizeof job->path)
            return storm_fail(error, EINVAL,
                              "header-backup takes an absolute path");
        strcpy(job->path, argument);
    } else {
        return storm_fail(error, EINVAL,
                          "unknown action; choose add-key, remove-key or "
                          "header-backup");
    }
    return 0;
}

int keeper_command(struct keeper *keeper, const char *action,
                   const char *argument, struct storm_report *report,
                   struct storm_error *error)
{
    if (keeper->is_busy)
        return storm_fail(error, EAGAIN,
                          "another action on the header is under way");

    struct job *job = storm_allocate(sizeof *job);
    *job = (struct job){.keeper = keeper, .report = report};
    if (parse(job, action, argument, error) < 0) {
        free_job(job);
        return -error->code;
    }
    keeper->is_busy = true;
    storm_report_hold(report);
    storm_work(work, finish, job);
    return 0;
}

void keeper_quiesce(struct keeper *keeper, storm_callback_fn *done,
                    void *context)
{
    keeper->quiet = done;
    keeper->quiet_context = context;
    if (!keeper->is_busy)
        done(context);
}
