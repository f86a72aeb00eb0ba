#include "passive/passage.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/event.h"
#include "passive/passive.h"

#define LOGIN_TIMEOUT_MS 30000
#define DRAIN_TIMEOUT_MS 5000
/* Replies that an initiator leaves unread hold their place in the storage's
 * queue, and so keep the next login waiting. */
#define UNREAD_TIMEOUT_MS 20000
#define LOGIN_SERVICE_UNAVAILABLE (LOGIN_TARGET_ERROR | 0x01)

static struct throttle session_events;

static void report(const struct passage *passage, enum storm_severity severity,
                   const char *type, const char *name, const char *text)
{
    throttled_event(
        &session_events, severity, type,
        STORM_FIELDS(STORM_TEXT("initiator", passage->negotiation.initiator),
                     STORM_TEXT("address", passage->peer.text),
                     STORM_TEXT(name, text)));
}

/* ---- Ending ---- */

static void dispose(struct task *task)
{
    struct passage *passage = CONTAINER(task, struct passage, disposal);

    stream_free(&passage->requests);
    stream_free(&passage->replies);
    ledger_free(&passage->traffic.ledger);
    free(passage);
}

static void discard(struct passage *passage)
{
    timer_stop(&passage->deadline);
    watch_close(&passage->storage);
    watch_close(&passage->initiator);
    passive_forget(passage->passive, passage);
    task_defer(&passage->disposal);
}

/* A redirection would lead around the relay. The leg follows it instead, if it
 * may, and the initiator's next try goes to where the leg has gone. */
static void refuse_login(struct passage *passage, const char *why)
{
    const struct negotiation *negotiation = &passage->negotiation;
    uint8_t reply[PDU_HEADER_SIZE] = {PDU_LOGIN_RESPONSE};
    unsigned status = negotiation->refusal;

    if (status != LOGIN_OK && status < LOGIN_INITIATOR_ERROR)
        leg_redial(passage->passive->leg, "the target redirects logins");
    memcpy(reply + PDU_ISID, negotiation->isid, ISCSI_ISID_SIZE);
    put32(reply + PDU_TASK_TAG, negotiation->tag);
    put16(reply + PDU_LOGIN_STATUS,
          status < LOGIN_INITIATOR_ERROR ? LOGIN_SERVICE_UNAVAILABLE : status);
    send(passage->initiator.fd, reply, sizeof reply, MSG_NOSIGNAL);
    report(passage, STORM_WARNING, "login-refused", "reason", why);
}

void passage_close(struct passage *passage, const char *why)
{
    const struct negotiation *negotiation = &passage->negotiation;

    if (passage_has_session(passage))
        report(passage, STORM_INFO, "logout", "reason", why);
    else if (negotiation->awaits_reply || negotiation->refusal)
        refuse_login(passage, why);
    discard(passage);
}

static void fail(struct passage *passage, const struct watch *side,
                 struct storm_error *error)
{
    fail_about(error,
               side == &passage->storage ? "the storage" : "the initiator");
    passage_close(passage, error->message);
}

static void expired(struct timer *timer)
{
    struct passage *passage = CONTAINER(timer, struct passage, deadline);

    if (passage->state == PASSAGE_DRAINING)
        passage_close(passage, "the relay is stopping, and cannot wait");
    else if (passage->state == PASSAGE_WAITING)
        passage_close(passage, "the LUN could not be identified in time");
    else
        passage_close(passage, "timed out");
}

/* ---- PDUs ---- */

static int expect_login(const uint8_t *header, enum pdu_opcode opcode,
                        struct storm_error *error)
{
    if (pdu_opcode(header) != opcode)
        return storm_fail(error, EPROTO, "a login must come first");
    return STREAM_HOLD;
}

static int begin_request(struct stream *stream, uint8_t *header,
                         struct storm_error *error)
{
    struct passage *passage = CONTAINER(stream, struct passage, requests);

    if (!passage_has_session(passage))
        return expect_login(header, PDU_LOGIN_REQUEST, error);
    /* The initiator sends these again, in its next session. */
    if (passage->state == PASSAGE_DRAINING &&
        !traffic_goes_on_with(&passage->traffic, header))
        return STREAM_DROP;
    if (pdu_opcode(header) == PDU_TEXT_REQUEST)
        return STREAM_HOLD;
    return traffic_begin_request(&passage->traffic, header, error);
}

static void run_request(struct stream *stream, uint8_t *data, uint32_t length)
{
    struct traffic *traffic =
        &CONTAINER(stream, struct passage, requests)->traffic;

    traffic_run(traffic, &traffic->request_course, data, length);
}

static int edit_request(struct stream *stream, uint8_t *header, uint8_t *data,
                        struct storm_error *error)
{
    struct negotiation *negotiation =
        &CONTAINER(stream, struct passage, requests)->negotiation;

    if (pdu_opcode(header) == PDU_TEXT_REQUEST)
        return negotiate_text(negotiation, header, data, error);
    return negotiate_login_request(negotiation, header, data, error);
}

static int begin_reply(struct stream *stream, uint8_t *header,
                       struct storm_error *error)
{
    struct passage *passage = CONTAINER(stream, struct passage, replies);

    if (!passage_has_session(passage))
        return expect_login(header, PDU_LOGIN_RESPONSE, error);
    if (pdu_opcode(header) == PDU_TEXT_RESPONSE)
        return STREAM_HOLD;
    return traffic_begin_reply(&passage->traffic, header, error);
}

static void run_reply(struct stream *stream, uint8_t *data, uint32_t length)
{
    struct traffic *traffic =
        &CONTAINER(stream, struct passage, replies)->traffic;

    traffic_run(traffic, &traffic->reply_course, data, length);
}

static int enter_session(struct passage *passage, struct storm_error *error)
{
    struct negotiation *negotiation = &passage->negotiation;

    if (passive_admit(passage->passive, passage, error) < 0) {
        negotiation->refusal = LOGIN_OUT_OF_RESOURCES;
        return -error->code;
    }
    passage->state = PASSAGE_WAITING;
    passage->requests.framing = passage->replies.framing = negotiation->framing;
    report(passage, STORM_INFO, "login", "account", negotiation->account);
    return 0;
}

static int edit_reply(struct stream *stream, uint8_t *header, uint8_t *data,
                      struct storm_error *error)
{
    struct passage *passage = CONTAINER(stream, struct passage, replies);
    struct negotiation *negotiation = &passage->negotiation;

    if (pdu_opcode(header) == PDU_TEXT_RESPONSE)
        return negotiate_text(negotiation, header, data, error);
    if (passage_has_session(passage))
        return traffic_edit_reply(&passage->traffic, header, data, error);
    if (negotiate_login_reply(negotiation, header, data, error) < 0)
        return -error->code;
    return negotiation->is_complete ? enter_session(passage, error) : 0;
}

static const struct stream_handler request_handler = {
    .begin = begin_request,
    .run = run_request,
    .edit = edit_request,
};
static const struct stream_handler reply_handler = {
    .begin = begin_reply,
    .run = run_reply,
    .edit = edit_reply,
};

/* ---- Sockets ---- */

static void await(struct passage *passage)
{
    bool requests_wait = stream_is_blocked(&passage->requests);
    bool replies_wait = stream_is_blocked(&passage->replies);
    bool takes_requests = !requests_wait && passage->state != PASSAGE_WAITING;

    if (passage->state == PASSAGE_DRAINING &&
        stream_is_idle(&passage->replies) &&
        ledger_is_settled(&passage->traffic.ledger)) {
        passage_close(passage, "the relay is stopping");
        return;
    }
    watch_set(&passage->initiator, EPOLLRDHUP | (takes_requests ? EPOLLIN : 0) |
                                       (replies_wait ? EPOLLOUT : 0));
    watch_set(&passage->storage,
              (replies_wait ? 0 : EPOLLIN) | (requests_wait ? EPOLLOUT : 0));
}

/* A side sends the stream from, and is sent the stream to. */
static void pump(struct passage *passage, struct watch *side,
                 struct watch *other, struct stream *from, struct stream *to,
                 uint32_t events)
{
    bool may_read = side->events & EPOLLIN;
    struct storm_error error;

    if (events & (EPOLLERR | EPOLLHUP) && !may_read) {
        storm_fail(&error, ECONNRESET, "the connection broke");
        fail(passage, side, &error);
    } else if ((events & EPOLLOUT && stream_send(to, side->fd, &error) < 0) ||
               (events & ~EPOLLOUT && may_read &&
                stream_receive(from, side->fd, &error) < 0)) {
        fail(passage, side, &error);
    } else if (events & ~EPOLLOUT && stream_send(from, other->fd, &error) < 0) {
        fail(passage, other, &error);
    } else {
        await(passage);
    }
}

static void storage_ready(struct watch *watch, uint32_t events)
{
    struct passage *passage = CONTAINER(watch, struct passage, storage);

    pump(passage, watch, &passage->initiator, &passage->replies,
         &passage->requests, events);
}

static void initiator_ready(struct watch *watch, uint32_t events)
{
    struct passage *passage = CONTAINER(watch, struct passage, initiator);

    /* What it sent before is not passed on: it has given those writes up. */
    if (events & EPOLLRDHUP)
        passage_close(passage, "the initiator closed the connection");
    else
        pump(passage, watch, &passage->storage, &passage->requests,
             &passage->replies, events);
}

void passage_open(struct passage *passage)
{
    passage->state = PASSAGE_OPEN;
    timer_stop(&passage->deadline);
    await(passage);
}

void passage_drain(struct passage *passage)
{
    if (passage->state != PASSAGE_OPEN) {
        passage_close(passage, "the relay is stopping");
        return;
    }
    passage->state = PASSAGE_DRAINING;
    timer_start(&passage->deadline, DRAIN_TIMEOUT_MS);
    await(passage);
}

/* ---- Beginning ---- */

/* The first request waits in its stream until the connection stands. */
static void dial(struct passage *passage)
{
    const struct initiator *own = &passage->passive->leg->initiator;
    int fd =
        start_dialling((const struct sockaddr *)&own->peer, own->peer_length);

    if (fd < 0) {
        struct storm_error error;

        storm_fail(&error, -fd, "%s", strerror(-fd));
        passage->negotiation.refusal = LOGIN_SERVICE_UNAVAILABLE;
        fail(passage, &passage->storage, &error);
        return;
    }
    passage->dialled = own->peer;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    stream_init(&passage->requests, &request_handler);
    stream_init(&passage->replies, &reply_handler);
    passage->state = PASSAGE_LOGGING_IN;
    passage->initiator.ready = initiator_ready;
    passage->storage.ready = storage_ready;
    watch_open(&passage->storage, fd, EPOLLIN);
    initiator_ready(&passage->initiator, EPOLLIN);
}

/* Looks at the first PDU and leaves it unread, for it may be the target's. */
static void greet(struct watch *watch, uint32_t events)
{
    struct passage *passage = CONTAINER(watch, struct passage, initiator);
    uint8_t pdu[PDU_HEADER_SIZE + TEXT_PDU_SIZE];
    ssize_t count = recv(watch->fd, pdu, sizeof pdu, MSG_PEEK);
    ssize_t size = PDU_HEADER_SIZE;

    if (count >= size)
        size += pdu_data_length(pdu);
    if (events & ~EPOLLIN || size > (ssize_t)sizeof pdu) {
        discard(passage);
        return;
    }
    set_option(watch->fd, SOL_SOCKET, SO_RCVLOWAT, count < size ? size : 1);
    if (count < size)
        return;
    if (asks_for_discovery(pdu, pdu + PDU_HEADER_SIZE)) {
        target_adopt(passage->passive->target, watch_release(watch));
        discard(passage);
    } else {
        dial(passage);
    }
}

void passage_accept(struct passive *passive, int socket)
{
    struct passage *passage = NEW(struct passage);

    passage->passive = passive;
    passage->negotiation.target = passive->target->name;
    passage->traffic.export = &passive->export;
    passage->traffic.counters = &passive->target->lun.counters;
    passage->initiator.ready = greet;
    passage->deadline.expired = expired;
    passage->disposal.run = dispose;
    TAILQ_INSERT_TAIL(&passive->passages, passage, link);
    portal_of_socket(&passage->peer, socket, false);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, UNREAD_TIMEOUT_MS);
    timer_start(&passage->deadline, LOGIN_TIMEOUT_MS);
    watch_open(&passage->initiator, socket, EPOLLIN | EPOLLRDHUP);
}
