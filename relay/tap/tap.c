#include "tap.h"

#include <stdlib.h>

#include "calls.h"
#include "guest/code.h"
#include "machine.h"
#include "reads.h"
#include "state.h"
#include "tap/table.h"
#include "util.h"

/* Messages wait this long for company, unless the disk could overtake them. */
#define TICK (20 * MILLISECOND)

struct tap *tap_new(int count, char **options)
{
    struct tap *tap = new_huge_table(sizeof *tap);

    if (!tap || !options_parse(&tap->options, count, options) ||
        !outbox_init(&tap->outbox, tap->options.socket,
                     tap->options.is_partial)) {
        free(tap);
        return NULL;
    }
    return tap;
}

static void free_records(struct records *records)
{
    files_free(&records->files);
    followed_free(&records->followed);
}

void tap_free(struct tap *tap)
{
    if (tap->knows_kernel)
        outbox_flush(&tap->outbox);
    outbox_free(&tap->outbox);
    free_records(&tap->records);
    free(tap);
}

void tap_doubt_kernel(struct tap *tap)
{
    tap->doubts_kernel = true;
}

static void check_kernel(struct tap *tap, uint64_t code, uint64_t frame)
{
    const char *problem;

    tap->doubts_kernel = false;
    if (tap->knows_kernel) {
        if (kernel_is_same(&tap->kernel, frame))
            return;
        free_records(&tap->records);
        memset(&tap->records, 0, sizeof tap->records);
    }
    tap->knows_kernel = kernel_learn(&tap->kernel, code, frame, &problem);
    if (tap->knows_kernel) {
        machine_say("watching the guest's system calls");
        tap->problem = NULL;
        return;
    }
    if (problem != tap->problem)
        machine_say("cannot watch the guest's kernel: %s", problem);
    tap->problem = problem;
    /* Behind a silent tap, the relay would take everything for metadata. */
    outbox_close(&tap->outbox);
}

static void tick_if_due(struct tap *tap)
{
    uint64_t now = machine_now();

    if (now < tap->next_tick)
        return;
    tap->next_tick = now + TICK;
    memory_begin_stop(); /* The call may have used up the reads. */
    transfers_advance(tap);
    transfers_expire(tap, now);
    uring_collect(tap);
    followed_tick(tap);
    outbox_flush(&tap->outbox);
}

static void flush_if_urgent(struct tap *tap)
{
    if (tap->outbox.urgent > 0)
        outbox_flush(&tap->outbox);
}

/* A stack passes to another thread only after a switch. */
static uint64_t task_at(struct tap *tap, uint64_t frame)
{
    struct records *records = &tap->records;

    if (records->last_caller.frame != frame) {
        records->last_caller.frame = frame;
        records->last_caller.task = kernel_task(&tap->kernel);
    }
    return records->last_caller.task;
}

/* The frame's slot, else a free one, else one that it must take over. */
static struct pending *slot_for(struct tap *tap, uint64_t frame)
{
    uint64_t hash = hash_add(0, frame);
    struct pending *set = tap->records.pending[hash % PENDING_SETS];
    struct pending *slot = &set[hash / PENDING_SETS % PENDING_WAYS];

    for (int way = 0; way < PENDING_WAYS; way++) {
        if (set[way].frame == frame)
            return &set[way];
        if (set[way].frame == 0)
            slot = &set[way];
    }
    return slot;
}

/* Fails for a 32-bit program, whose calls have other numbers. */
static bool read_call(struct call *call, struct frame *frame)
{
    if (!kernel_read(call->frame, frame, sizeof *frame) ||
        frame->cs != FRAME_CS_64 || (uint32_t)frame->number != call->number)
        return false;
    uint64_t arguments[] = {frame->di,  frame->si, frame->dx,
                            frame->r10, frame->r8, frame->r9};
    memcpy(call->argument, arguments, sizeof arguments);
    return true;
}

static uint64_t frame_at_entry(void)
{
    return machine_register(MACHINE_RSP) - sizeof(uint64_t);
}

static void begin_call(struct tap *tap, const struct handler *handler,
                       uint32_t number)
{
    struct pending pending = {.frame = frame_at_entry(), .number = number};
    struct call call = {.frame = pending.frame, .number = number};
    struct frame frame;

    if (handler->only_reads) {
        pending.is_named =
            calls_named_class(machine_register(MACHINE_R8)) != NO_CLASS;
    } else {
        if (!read_call(&call, &frame))
            return;
        pending.ip = frame.ip;
        call.task = task_at(tap, call.frame);
        if (handler->enter && !handler->enter(tap, &call))
            return;
    }
    *slot_for(tap, pending.frame) = pending;
}

void tap_enter(struct tap *tap, uint64_t code)
{
    memory_begin_stop();
    if (tap->doubts_kernel)
        check_kernel(tap, code, frame_at_entry());
    if (!tap->knows_kernel)
        return;
    uint32_t number = machine_register(MACHINE_RAX);
    const struct handler *handler = calls_handler(number);

    if (handler && (handler->enter || handler->leave))
        begin_call(tap, handler, number);
    if (calls_may_write_back(tap, number)) {
        tap->records.close_writes_back = false;
        flush_if_urgent(tap);
    }
}

static void end_call(struct tap *tap, struct pending pending)
{
    const struct handler *handler = calls_handler(pending.number);
    struct call call = {
        .frame = pending.frame,
        .task = task_at(tap, pending.frame),
        .number = pending.number,
    };
    struct frame frame;

    if (handler->only_reads && !reads_went_to_disk(tap, call.task) &&
        !pending.is_named)
        return;
    if (!read_call(&call, &frame))
        return;
    /* A signal handler's registers have taken the place of the call's. */
    bool is_diverted = pending.ip && frame.ip != pending.ip;
    call.result = is_diverted ? RESULT_UNKNOWN : (int64_t)frame.ax;
    handler->leave(tap, &call);
}

void tap_leave(struct tap *tap)
{
    if (!tap->knows_kernel)
        return;
    memory_begin_stop();
    uint64_t frame = machine_register(MACHINE_RSP);
    struct pending *slot = slot_for(tap, frame), pending = *slot;

    if (pending.frame == frame && frame != 0) {
        slot->frame = 0;
        end_call(tap, pending);
    }
    /* An interrupt may have brought what a write lacked, before it slept. */
    if (tap->records.transfers.is_pressed)
        transfers_advance(tap);
    tick_if_due(tap);
}

/* The next thread may be one that writes dirty pages out. */
void tap_switch(struct tap *tap)
{
    if (!tap->knows_kernel)
        return;
    memory_begin_stop();
    tap->records.last_caller.frame = 0;
    transfers_advance(tap);
    flush_if_urgent(tap);
    tick_if_due(tap);
}
