#include "target/target.h"

#include <ctype.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/event.h"
#include "scsi/taskset.h"
#include "target/command.h"
#include "target/converse.h"
#include "target/login.h"
#include "target/manage.h"
#include "target/presence.h"

#define VISIT_TIMEOUT_MS 30000

/* A vanished initiator frees its session within about two minutes. */
#define KEEPALIVE_IDLE_S 30
#define KEEPALIVE_INTERVAL_S 10

static struct throttle session_events;

static struct session *session_of(struct wire *wire)
{
    return CONTAINER(wire, struct session, wire);
}

static void dispose(struct task *task)
{
    struct session *session = CONTAINER(task, struct session, disposal);

    free(session->login);
    free(session->text);
    free(session);
}

static void close_session(struct session *session, const char *why)
{
    struct target *target = session->target;

    if (session->state == SESSION_NORMAL) {
        lun_detach(&target->lun, &session->nexus);
        presence_note_end(session);
        throttled_event(
            &session_events, STORM_INFO, "logout",
            STORM_FIELDS(STORM_TEXT("initiator", session->initiator),
                         STORM_TEXT("address", session->peer.text),
                         STORM_TEXT("reason", session->farewell
                                                  ? session->farewell
                                                  : why),
                         STORM_TEXT("target", target->name)));
    }
    TAILQ_REMOVE(&target->sessions, session, link);
    timer_stop(&session->deadline);
    commands_abort(session);
    wire_close(&session->wire);
    task_defer(&session->disposal);
    if (target->stopped)
        task_defer(&target->orphans_done);
}

static void abort_nexus(struct nexus *nexus)
{
    commands_abort_for_other(CONTAINER(nexus, struct session, nexus));
}

static void attach(struct session *session)
{
    struct port *port = &session->nexus.port;
    char isid[2 * ISCSI_ISID_SIZE + 1];

    storm_hex_encode(isid, session->isid, sizeof session->isid);
    snprintf(port->name, sizeof port->name, "%s,i,0x%s", session->initiator,
             isid);
    for (char *at = port->name; *at; at++)
        *at = tolower((unsigned char)*at);
    strcpy(port->account, session->account);
    session->nexus.abort_commands = abort_nexus;
    lun_attach(&session->target->lun, &session->nexus);
}

static void enter_normal_session(struct session *session)
{
    struct session *other;

    TAILQ_FOREACH(other, &session->target->sessions, link) {
        if (session_replaces(session, other)) {
            close_session(other, "the initiator logged in again");
            break;
        }
    }
    attach(session);
    timer_stop(&session->deadline);
    session->wire.max_data_length = OUR_SEGMENT_LENGTH;
    session->wire.max_backlog = SESSION_BUDGET + 2 * MIB;
    throttled_event(&session_events, STORM_INFO, "login",
                    STORM_FIELDS(STORM_TEXT("initiator", session->initiator),
                                 STORM_TEXT("address", session->peer.text),
                                 STORM_TEXT("account", session->account),
                                 STORM_TEXT("target", session->target->name)));
}

/* ---- PDUs ---- */

static int place(struct wire *wire, const uint8_t *header, uint8_t **data,
                 struct storm_error *error)
{
    if (pdu_opcode(header) != PDU_DATA_OUT)
        return 0;
    return command_place_data(session_of(wire), header, data, error);
}

static int dispatch(struct session *session, const uint8_t *header,
                    const uint8_t *data, struct storm_error *error)
{
    enum pdu_opcode opcode = pdu_opcode(header);
    bool is_normal = session->state == SESSION_NORMAL;

    if (opcode == PDU_COMMAND && is_normal)
        return command_receive(session, header, error);
    if (opcode == PDU_TASK_REQUEST && is_normal)
        manage_receive(session, header);
    else if (opcode == PDU_NOP_OUT)
        converse_ping(session, header, data);
    else if (opcode == PDU_TEXT_REQUEST)
        converse_text(session, header, data);
    else if (opcode == PDU_LOGOUT_REQUEST)
        converse_logout(session, header);
    else
        return storm_fail(error, EPROTO, "unexpected PDU %#04x", opcode);
    return 0;
}

static int receive_request(struct session *session, const uint8_t *header,
                           const uint8_t *data, struct storm_error *error)
{
    uint32_t number = get32(header + PDU_CMD_SN);

    if (!(header[0] & PDU_IMMEDIATE)) {
        /* RFC 7143, 4.2.2.1: outside the window, a request is ignored. */
        if (!session_window_has(session, number))
            return 0;
        if (number != session->exp_cmd_sn)
            return storm_fail(error, EPROTO, "a command number was skipped");
        /* Only a command keeps its slot in the window until its reply. */
        session_take_number(session, number, pdu_opcode(header) == PDU_COMMAND);
    }
    return dispatch(session, header, data, error);
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    struct session *session = session_of(wire);

    if (session->state == SESSION_LOGGING_IN) {
        if (!session->login && pdu_opcode(header) != PDU_LOGIN_REQUEST)
            return storm_fail(error, EPROTO, "a login must come first");
        login_receive(session, header, data);
        if (session->state == SESSION_NORMAL)
            enter_normal_session(session);
        return 0;
    }
    if (pdu_opcode(header) == PDU_DATA_OUT)
        return command_receive_data(session, header, false, error);
    if (pdu_opcode(header) > PDU_LOGOUT_REQUEST) {
        session_reject(session, header, REJECT_NOT_SUPPORTED);
        return 0;
    }
    return receive_request(session, header, data, error);
}

/* RFC 7143, 7.8. Damaged data fails its command, which can be sent again. Any
 * other PDU would leave a gap, and only a new session recovers from that. */
static int damaged(struct wire *wire, const uint8_t *header,
                   struct storm_error *error)
{
    static struct throttle throttle;
    struct session *session = session_of(wire);

    throttled_event(&throttle, STORM_WARNING, "digest-error",
                    STORM_FIELDS(STORM_TEXT("initiator", session->initiator),
                                 STORM_TEXT("address", session->peer.text)));
    session_reject(session, header, REJECT_DATA_DIGEST);
    if (pdu_opcode(header) == PDU_DATA_OUT)
        return command_receive_data(session, header, true, error);
    if (pdu_opcode(header) != PDU_NOP_OUT || !(header[0] & PDU_IMMEDIATE)) {
        commands_abort(session);
        session_finish(session, "a request failed its data digest");
    }
    return 0;
}

static void ended(struct wire *wire, const struct storm_error *why)
{
    close_session(session_of(wire), why->message);
}

static const struct wire_handler handler = {
    .place = place,
    .receive = receive,
    .ended = ended,
    .damaged = damaged,
};

/* ---- Connections ---- */

static void deadline_expired(struct timer *timer)
{
    close_session(CONTAINER(timer, struct session, deadline), "timed out");
}

/* The oldest goes, so that idle connections cannot lock an initiator out. */
static void make_room_for_visitor(struct target *target)
{
    struct session *session, *oldest = NULL;
    unsigned count = 0;

    TAILQ_FOREACH(session, &target->sessions, link)
        if (session->state != SESSION_NORMAL && count++ == 0)
            oldest = session;
    if (count >= TARGET_MAX_VISITORS)
        close_session(oldest, "too many connections");
}

void target_adopt(struct target *target, int socket)
{
    make_room_for_visitor(target);

    struct session *session = NEW(struct session);
    session->target = target;
    session->wire.handler = &handler;
    session->wire.max_data_length = TEXT_MAX_SIZE;
    session->wire.max_backlog = TEXT_MAX_SIZE;
    session->deadline.expired = deadline_expired;
    session->disposal.run = dispose;
    TAILQ_INIT(&session->commands);
    TAILQ_INSERT_TAIL(&target->sessions, session, link);
    portal_of_socket(&session->peer, socket, false);
    timer_start(&session->deadline, VISIT_TIMEOUT_MS);
    wire_open(&session->wire, socket);
}

static void accept_connection(struct watch *watch, uint32_t events)
{
    struct target *target = CONTAINER(watch, struct target, listener);
    int socket = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (socket < 0)
        return;
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    if (target->divert)
        target->divert(target, socket);
    else
        target_adopt(target, socket);
}

int target_bind(struct target *target, const struct portal *portal,
                struct storm_error *error)
{
    struct addrinfo *address;
    int err = portal_resolve(portal, &address, error);

    if (err < 0)
        return err;
    target->socket = socket(address->ai_family,
                            SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    set_option(target->socket, SOL_SOCKET, SO_REUSEADDR, true);
    if (target->socket < 0 ||
        bind(target->socket, address->ai_addr, address->ai_addrlen) < 0)
        err = fail_errno(error, "cannot listen on %s", portal->text);
    freeaddrinfo(address);
    return err;
}

int target_listen(struct target *target, struct storm_error *error)
{
    struct lun *lun = &target->lun;

    if (lun->reservations_file &&
        registry_load(&lun->registry, lun->reservations_file,
                      lun->lasting_serial, error) < 0)
        return -error->code;
    if (listen(target->socket, SOMAXCONN) < 0)
        return fail_errno(error, "cannot listen");
    watch_open(&target->listener, target->socket, EPOLLIN);
    return 0;
}

/* ---- The target as a whole ---- */

static void orphans_done(struct task *task)
{
    struct target *target = CONTAINER(task, struct target, orphans_done);
    storm_callback_fn *stopped = target->stopped;
    struct session *session;

    TAILQ_FOREACH(session, &target->sessions, link)
        manage_resume(session);
    if (stopped && !target->orphans && TAILQ_EMPTY(&target->sessions)) {
        target->stopped = NULL;
        stopped(target->stopped_context);
    }
}

void target_init(struct target *target)
{
    TAILQ_INIT(&target->sessions);
    taskset_init(&target->lun);
    target->listener.ready = accept_connection;
    target->orphans_done.run = orphans_done;
}

void target_stop(struct target *target, storm_callback_fn *done, void *context)
{
    struct session *session;

    watch_close(&target->listener);
    target->stopped = done;
    target->stopped_context = context;
    TAILQ_FOREACH(session, &target->sessions, link) {
        timer_start(&session->deadline, FAREWELL_MS);
        commands_drain(session);
    }
    task_defer(&target->orphans_done);
}

void target_destroy(struct target *target)
{
    task_cancel(&target->orphans_done);
    task_cancel(&target->lun.unblocking);
    explicit_bzero(&target->accounts, sizeof target->accounts);
}

/* One that has not proved an account yet will be judged by the new list. */
static bool may_stay(const struct session *session, const struct accounts *next)
{
    return (session->state != SESSION_NORMAL && !*session->account) ||
           accounts_keep(&session->target->accounts, next, session->account);
}

void target_set_accounts(struct target *target, const struct accounts *accounts)
{
    struct session *session, *next;

    for (session = TAILQ_FIRST(&target->sessions); session; session = next) {
        next = TAILQ_NEXT(session, link);
        if (!may_stay(session, accounts))
            close_session(session, "its account was removed");
    }
    presence_note_accounts(target, accounts);
    target->accounts = *accounts;
}

void target_raise_attention(struct target *target, enum sense sense)
{
    lun_raise_attention(&target->lun, sense, NULL);
}
