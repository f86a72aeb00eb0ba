#include "initiator/exchange.h"

#include <errno.h>
#include <string.h>

enum async_event {
    ASYNC_SCSI_EVENT = 0,
    ASYNC_FIRST_VENDOR_EVENT = 248,
};

void exchange_reset(struct exchange *exchange)
{
    TAILQ_INIT(&exchange->unsent);
    TAILQ_INIT(&exchange->sent);
    exchange->cmd_sn = 1;
    exchange->max_cmd_sn = 0;
    exchange->exp_stat_sn = 0;
}

static uint32_t next_tag(struct exchange *exchange)
{
    return ++exchange->last_tag & INT32_MAX;
}

void exchange_stamp(struct exchange *exchange, uint8_t *header, uint32_t tag)
{
    put32(header + PDU_TASK_TAG, tag);
    put32(header + PDU_EXP_STAT_SN, exchange->exp_stat_sn);
    if (pdu_opcode(header) != PDU_DATA_OUT)
        put32(header + PDU_CMD_SN, exchange->cmd_sn);
    if (pdu_opcode(header) == PDU_COMMAND)
        exchange->cmd_sn++;
}

static bool carries_status(const uint8_t *header)
{
    switch (pdu_opcode(header)) {
    case PDU_R2T:
        return false;
    case PDU_DATA_IN:
        return header[PDU_FLAGS] & PDU_HAS_STATUS;
    case PDU_NOP_IN:
        return get32(header + PDU_TASK_TAG) != PDU_NO_TAG;
    default:
        return true;
    }
}

void exchange_observe(struct exchange *exchange, const uint8_t *header)
{
    uint32_t max = get32(header + PDU_MAX_CMD_SN);

    if (carries_status(header))
        exchange->exp_stat_sn = get32(header + PDU_STAT_SN) + 1;
    if (!sn_before(max, get32(header + PDU_EXP_CMD_SN) - 1) &&
        sn_before(exchange->max_cmd_sn, max))
        exchange->max_cmd_sn = max;
}

/* ---- Ending tasks ---- */

static void complete(struct task *completion)
{
    struct scsi_task *task =
        CONTAINER(completion, struct scsi_task, completion);

    task->done(task);
}

/* A target may answer early, while the wire still points into the data. */
static void release(void *context)
{
    struct scsi_task *task = context;

    if (--task->holds == 0)
        task_defer(&task->completion);
}

static void end_task(struct exchange *exchange, struct scsi_task *task,
                     int status)
{
    TAILQ_REMOVE(&exchange->sent, task, link);
    loop_await_replies(-1);
    task->status = status;
    release(task);
}

void exchange_abandon(struct exchange *exchange)
{
    TAILQ_CONCAT(&exchange->sent, &exchange->unsent, link);
    while (!TAILQ_EMPTY(&exchange->sent))
        end_task(exchange, TAILQ_FIRST(&exchange->sent), SCSI_TASK_LOST);
}

/* ---- Sending ---- */

/* Sends the task's data from offset up to end, as one sequence. */
static void send_burst(struct exchange *exchange, struct scsi_task *task,
                       uint32_t transfer_tag, uint32_t offset, uint32_t end)
{
    uint32_t segment = exchange->params.value[PARAM_PEER_SEGMENT_LENGTH];

    for (uint32_t number = 0; offset < end; number++) {
        uint32_t size = MIN(end - offset, segment);
        uint8_t *header = wire_lend(&exchange->wire, PDU_DATA_OUT,
                                    offset + size == end ? PDU_FINAL : 0,
                                    task->data + offset, size);

        exchange_stamp(exchange, header, task->tag);
        put16(header + PDU_LUN, lun_address(exchange->lun));
        put32(header + PDU_TRANSFER_TAG, transfer_tag);
        put32(header + PDU_DATA_SN, number);
        put32(header + PDU_OFFSET, offset);
        offset += size;
    }
    task->transferred = MAX(task->transferred, end);
    task->holds++;
    wire_then(&exchange->wire, release, task);
}

static void send_command(struct exchange *exchange, struct scsi_task *task)
{
    const uint32_t *params = exchange->params.value;
    uint32_t unasked =
        task->writes ? MIN(task->length, params[PARAM_FIRST_BURST]) : 0;
    uint32_t immediate = params[PARAM_IMMEDIATE_DATA]
                             ? MIN(unasked, params[PARAM_PEER_SEGMENT_LENGTH])
                             : 0;
    uint8_t flags = task->ordered ? PDU_ORDERED_TASK : PDU_SIMPLE_TASK;

    if (params[PARAM_INITIAL_R2T])
        unasked = immediate;
    if (unasked == immediate)
        flags |= PDU_FINAL;
    if (task->length)
        flags |= task->writes ? PDU_WRITES : PDU_READS;

    uint8_t *header =
        wire_lend(&exchange->wire, PDU_COMMAND, flags, task->data, immediate);
    task->tag = next_tag(exchange);
    exchange_stamp(exchange, header, task->tag);
    put16(header + PDU_LUN, task->to_lun_0 ? 0 : lun_address(exchange->lun));
    put32(header + PDU_EXPECTED_LENGTH, task->length);
    memcpy(header + PDU_CDB, task->cdb, CDB_SIZE);
    if (unasked)
        send_burst(exchange, task, PDU_NO_TAG, immediate, unasked);
}

static void fill_window(struct exchange *exchange)
{
    struct scsi_task *task;

    while ((task = TAILQ_FIRST(&exchange->unsent)) &&
           !sn_before(exchange->max_cmd_sn, exchange->cmd_sn)) {
        TAILQ_REMOVE(&exchange->unsent, task, link);
        TAILQ_INSERT_TAIL(&exchange->sent, task, link);
        send_command(exchange, task);
    }
}

void exchange_submit(struct exchange *exchange, struct scsi_task *task)
{
    task->sense = SENSE_NONE;
    task->transferred = 0;
    task->holds = 1;
    loop_await_replies(+1);
    task->completion.run = complete;
    TAILQ_INSERT_TAIL(&exchange->unsent, task, link);
    fill_window(exchange);
}

/* It goes ahead of queued data, which a slow link may take long to carry. */
static uint8_t *send_nop(struct exchange *exchange, uint32_t tag,
                         uint32_t transfer_tag)
{
    uint8_t *header = wire_send(&exchange->wire, PDU_NOP_OUT | PDU_IMMEDIATE,
                                PDU_FINAL, NULL, 0);

    exchange_stamp(exchange, header, tag);
    put32(header + PDU_TRANSFER_TAG, transfer_tag);
    wire_hurry(&exchange->wire);
    return header;
}

void exchange_ping(struct exchange *exchange)
{
    send_nop(exchange, next_tag(exchange), PDU_NO_TAG);
}

/* ---- Receiving ---- */

static struct scsi_task *find(struct exchange *exchange, const uint8_t *header)
{
    uint32_t tag = get32(header + PDU_TASK_TAG);
    struct scsi_task *task;

    TAILQ_FOREACH(task, &exchange->sent, link)
        if (task->tag == tag)
            break;
    return task;
}

int exchange_place(struct exchange *exchange, const uint8_t *header,
                   uint8_t **data, struct storm_error *error)
{
    if (pdu_opcode(header) != PDU_DATA_IN)
        return 0;

    struct scsi_task *task = find(exchange, header);
    if (!task || task->writes ||
        get32(header + PDU_OFFSET) != task->transferred ||
        pdu_data_length(header) > task->length - task->transferred)
        return storm_fail(error, EPROTO, "data came that was not asked for");
    *data = task->data + task->transferred;
    task->transferred += pdu_data_length(header);
    return 0;
}

static int receive_r2t(struct exchange *exchange, struct scsi_task *task,
                       const uint8_t *header, struct storm_error *error)
{
    uint32_t offset = get32(header + PDU_OFFSET);
    uint32_t length = get32(header + PDU_DESIRED_LENGTH);

    if (!task->writes || length == 0 || offset > task->transferred ||
        length > task->length - offset)
        return storm_fail(error, EPROTO, "the target asked for the wrong data");
    send_burst(exchange, task, get32(header + PDU_TRANSFER_TAG), offset,
               offset + length);
    return 0;
}

static int receive_status(struct exchange *exchange, struct scsi_task *task,
                          const uint8_t *header, const uint8_t *data,
                          struct storm_error *error)
{
    uint32_t length = pdu_data_length(header);

    if (pdu_opcode(header) == PDU_RESPONSE) {
        if (header[PDU_RESULT] != 0)
            return storm_fail(error, EPROTO, "the target reported a failure");
        if (length > 2)
            task->sense = sense_decode(data + 2, MIN(get16(data), length - 2));
    }
    if (header[PDU_FLAGS] & PDU_UNDERFLOW) {
        uint32_t residual = MIN(get32(header + PDU_RESIDUAL), task->length);

        task->transferred = MIN(task->transferred, task->length - residual);
    }
    /* The target counts more data than was sent, so it wrote only part. */
    if (header[PDU_FLAGS] & PDU_OVERFLOW && task->writes)
        task->transferred = 0;
    end_task(exchange, task, header[PDU_STATUS]);
    return 0;
}

static int receive_for_task(struct exchange *exchange, const uint8_t *header,
                            const uint8_t *data, struct storm_error *error)
{
    struct scsi_task *task = find(exchange, header);

    if (!task)
        return storm_fail(error, EPROTO, "a reply came for no known command");
    if (pdu_opcode(header) == PDU_R2T)
        return receive_r2t(exchange, task, header, error);
    if (carries_status(header))
        return receive_status(exchange, task, header, data, error);
    return 0;
}

static int dispatch(struct exchange *exchange, const uint8_t *header,
                    const uint8_t *data, struct storm_error *error)
{
    uint32_t transfer_tag = get32(header + PDU_TRANSFER_TAG);

    switch (pdu_opcode(header)) {
    case PDU_RESPONSE:
    case PDU_DATA_IN:
    case PDU_R2T:
        return receive_for_task(exchange, header, data, error);
    case PDU_NOP_IN:
        if (transfer_tag != PDU_NO_TAG)
            memcpy(send_nop(exchange, PDU_NO_TAG, transfer_tag) + PDU_LUN,
                   header + PDU_LUN, 8);
        return 0;
    case PDU_ASYNC:
        if (header[PDU_ASYNC_EVENT] == ASYNC_SCSI_EVENT ||
            header[PDU_ASYNC_EVENT] >= ASYNC_FIRST_VENDOR_EVENT)
            return 0;
        return storm_fail(error, EAGAIN, "the target asked for a new login");
    case PDU_REJECT:
        return storm_fail(error, EPROTO,
                          "the target rejected a PDU (reason %#04x)",
                          header[PDU_RESULT]);
    default:
        return storm_fail(error, EPROTO, "unexpected PDU %#04x",
                          pdu_opcode(header));
    }
}

int exchange_receive(struct exchange *exchange, const uint8_t *header,
                     const uint8_t *data, struct storm_error *error)
{
    exchange_observe(exchange, header);
    if (dispatch(exchange, header, data, error) < 0)
        return -error->code;
    fill_window(exchange);
    return 0;
}
