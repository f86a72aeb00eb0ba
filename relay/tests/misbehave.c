/* A plugin that makes the mistake it is told to, at the first write. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <storm/service.h>

static struct storm_stage *stage;
static struct storm_io *kept;

static bool told(const char *how)
{
    return !strcmp(storm_stage_option(stage, "how", 0), how);
}

static void nothing(void *context)
{
}

static void fault(void *context)
{
    *(volatile char *)context = 0;
}

static void *fault_in_thread(void *context)
{
    fault(context);
    return NULL;
}

static void overflow(void *context)
{
    volatile char frame[1024] = {0};

    if (context == frame)
        return;
    overflow((char *)frame);
    frame[0]++;
}

static void complete(void *io)
{
    storm_io_complete(io, 0);
}

static void back(void *context, struct storm_io *io, int err)
{
    storm_io_free(io);
    if (told("free-twice"))
        storm_io_free(io);
    if (told("crash-in-done"))
        fault(NULL);
}

static void crash(void)
{
    pthread_t thread;

    if (told("crash"))
        fault(NULL);
    if (told("crash-in-timer"))
        storm_timer_start(storm_timer_new(fault, NULL), 1);
    if (told("crash-in-worker"))
        storm_work(fault, nothing, NULL);
    if (told("crash-in-thread"))
        pthread_create(&thread, NULL, fault_in_thread, NULL);
    if (told("overflow"))
        overflow(NULL);
    if (told("overflow-in-worker"))
        storm_work(overflow, nothing, NULL);
    if (told("abort"))
        abort();
    if (told("exit"))
        exit(0);
}

static void misuse(struct storm_disk *below, struct storm_io *io)
{
    struct storm_error error;

    if (told("complete-twice"))
        complete(io), complete(io);
    if (told("complete-again-later"))
        complete(kept = kept ?: io);
    if (told("forward-and-complete"))
        storm_io_forward(below, io), complete(io);
    if (told("complete-in-worker"))
        storm_work(complete, nothing, io);
    if (told("positive-error"))
        storm_io_complete(io, EIO);
    if (told("alter"))
        io->offset += 512, storm_io_forward(below, io);
    if (told("free-received"))
        storm_io_free(io);
    if (told("submit-received"))
        storm_io_submit(below, io, back, NULL);
    if (told("forward-own"))
        storm_io_forward(below, storm_io_clone(io, false));
    if (told("free-twice") || told("crash-in-done") || told("outrun-clone"))
        storm_io_submit(below, storm_io_clone(io, false), back, NULL);
    if (told("outrun-clone"))
        complete(io);
    if (told("block"))
        storm_disk_flush(below, &error);
    if (told("scribble"))
        fault(io->data);
}

static void submit(void *self, struct storm_io *io)
{
    if (io->op != STORM_WRITE) {
        storm_io_forward(storm_stage_below(stage), io);
        return;
    }
    puts("about to misbehave");
    crash();
    misuse(storm_stage_below(stage), io);
}

static int create(struct storm_stage *own, void **self,
                  struct storm_error *error)
{
    stage = own;
    return told("fail-silently") ? -ENOSPC : 0;
}

static void quiesce(void *self, storm_callback_fn *done, void *context)
{
    done(context);
    if (told("quiet-twice"))
        done(context);
}

static int command(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error)
{
    storm_report_hold(report);
    storm_report_finish(report, NULL);
    storm_report_finish(report, NULL);
    return 0;
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "misbehave",
    .options = STORM_OPTIONS({.name = "how", .flags = STORM_REQUIRED}),
    .create = create,
    .submit = submit,
    .quiesce = quiesce,
    .command = command,
};
