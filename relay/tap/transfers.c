#include "transfers.h"

#include "machine.h"
#include "reads.h"
#include "state.h"
#include "util.h"

/* Without progress. */
#define PATIENCE (60 * SECOND)

static void drop(struct transfers *transfers, struct transfer *transfer)
{
    *transfer = transfers->open[--transfers->count];
}

static void find_company(struct transfers *transfers, struct write *write)
{
    for (size_t i = 0; i < transfers->count; i++) {
        struct write *other = &transfers->open[i].write;
        if (other->file.inode.id == write->file.inode.id &&
            other->request.is_write)
            other->has_company = write->has_company = true;
    }
}

static void note_untold(struct transfers *transfers, const struct write *write)
{
    if (!write_is_foretold(write)) {
        transfers->has_untold = true;
        transfers->is_pressed |= write->file.is_synchronous;
    }
}

bool transfers_start(struct tap *tap, uint64_t task, struct ticket ticket,
                     const struct request *request)
{
    struct transfers *transfers = &tap->records.transfers;
    struct write write = {.request = *request};

    if (!files_open(tap, request->file, &write.file))
        return false;
    write.process = processes_find(tap, task);
    if (!write.process->is_watched)
        return false;
    if (request->is_write) {
        if (!write_begin(tap, &write))
            return false;
        find_company(transfers, &write);
        note_untold(transfers, &write);
    }

    if (transfers->count == TRANSFER_SLOTS)
        drop(transfers, &transfers->open[transfers->victim++ % TRANSFER_SLOTS]);
    transfers->open[transfers->count++] =
        (struct transfer){ticket, machine_now() + PATIENCE, write};
    return true;
}

static void finish(struct tap *tap, struct write *write, int64_t result)
{
    if (write->request.is_write && result == RESULT_UNKNOWN)
        write_end(tap, write, write->length);
    else if (write->request.is_write && result > 0)
        write_end(tap, write, result);
    else if (result > 0)
        reads_done(tap, write->process, &write->request, result);
}

void transfers_finish(struct tap *tap, struct ticket ticket, int64_t result)
{
    struct transfers *transfers = &tap->records.transfers;

    for (size_t i = 0; i < transfers->count; i++) {
        struct transfer *transfer = &transfers->open[i];
        if (transfer->ticket.owner == ticket.owner &&
            transfer->ticket.tag == ticket.tag) {
            finish(tap, &transfer->write, result);
            drop(transfers, transfer);
            return;
        }
    }
}

bool transfers_any(const struct tap *tap, uint64_t owner)
{
    const struct transfers *transfers = &tap->records.transfers;

    for (size_t i = 0; i < transfers->count; i++)
        if (transfers->open[i].ticket.owner == owner)
            return true;
    return false;
}

void transfers_advance(struct tap *tap)
{
    struct transfers *transfers = &tap->records.transfers;

    if (!transfers->has_untold)
        return;
    transfers->has_untold = transfers->is_pressed = false;
    for (size_t i = 0; i < transfers->count; i++) {
        struct transfer *transfer = &transfers->open[i];
        if (write_advance(tap, &transfer->write))
            transfer->deadline = machine_now() + PATIENCE;
        note_untold(transfers, &transfer->write);
    }
}

void transfers_expire(struct tap *tap, uint64_t now)
{
    struct transfers *transfers = &tap->records.transfers;

    for (size_t i = transfers->count; i-- > 0;)
        if (now >= transfers->open[i].deadline)
            drop(transfers, &transfers->open[i]);
}
