#include "initiator/initiator.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A quiet target is pinged at each tick, and given up after 15 to 18 s. */
#define TICK_MS 3000
#define MAX_SILENT_TICKS 6
#define MAX_DIALLING_TICKS 2

/* Far more than the requests of all sessions together can queue. */
#define MAX_BACKLOG (512 * MIB)

static struct initiator *initiator_of(struct wire *wire)
{
    return CONTAINER(wire, struct initiator, exchange.wire);
}

void initiator_disconnect(struct initiator *initiator)
{
    timer_stop(&initiator->watchdog);
    route_stop(&initiator->route);
    watch_close(&initiator->dialling);
    wire_close(&initiator->exchange.wire);
    exchange_abandon(&initiator->exchange);
    free(initiator->dialogue);
    initiator->dialogue = NULL;
}

static void lose(struct initiator *initiator, const struct storm_error *why)
{
    initiator_disconnect(initiator);
    initiator->lost(initiator, why);
}

/* ---- A connection's PDUs ---- */

static void send_login(struct initiator *initiator)
{
    const struct dialogue *dialogue = initiator->dialogue;
    uint8_t *header =
        wire_send(&initiator->exchange.wire, PDU_LOGIN_REQUEST | PDU_IMMEDIATE,
                  dialogue->flags, dialogue->out.bytes, dialogue->out.length);

    memcpy(header + PDU_ISID, initiator->credentials.isid, ISCSI_ISID_SIZE);
    exchange_stamp(&initiator->exchange, header, 0);
}

static int place(struct wire *wire, const uint8_t *header, uint8_t **data,
                 struct storm_error *error)
{
    initiator_of(wire)->silent_ticks = 0;
    return exchange_place(&initiator_of(wire)->exchange, header, data, error);
}

static void enter_full_feature(struct initiator *initiator)
{
    struct exchange *exchange = &initiator->exchange;

    exchange->params = initiator->dialogue->params;
    exchange->wire.header_digest = exchange->params.value[PARAM_HEADER_DIGEST];
    exchange->wire.data_digest = exchange->params.value[PARAM_DATA_DIGEST];
    free(initiator->dialogue);
    initiator->dialogue = NULL;
    route_arrive(&initiator->route);
    initiator->peer_length = sizeof initiator->peer;
    getpeername(exchange->wire.watch.fd, (struct sockaddr *)&initiator->peer,
                &initiator->peer_length);
    initiator->logged_in(initiator);
}

static void follow_redirect(struct initiator *initiator)
{
    struct portal portal = initiator->dialogue->redirect;
    bool is_permanent = initiator->dialogue->is_permanent;

    initiator_disconnect(initiator);
    exchange_reset(&initiator->exchange);
    route_redirect(&initiator->route, &portal, is_permanent);
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    struct initiator *initiator = initiator_of(wire);
    struct dialogue *dialogue = initiator->dialogue;

    initiator->silent_ticks = 0;
    if (!dialogue)
        return exchange_receive(&initiator->exchange, header, data, error);

    if (dialogue_continue(dialogue, header, data, error) < 0)
        return -error->code;
    exchange_observe(&initiator->exchange, header);
    if (dialogue->is_redirected)
        follow_redirect(initiator);
    else if (dialogue->stage == STAGE_FULL_FEATURE)
        enter_full_feature(initiator);
    else
        send_login(initiator);
    return 0;
}

static void ended(struct wire *wire, const struct storm_error *why)
{
    struct storm_error error = *why;

    if (error.code == EPROTO && initiator_of(wire)->dialogue &&
        pdu_opcode(wire->header) != PDU_LOGIN_RESPONSE)
        storm_fail(&error, EPROTO, "the peer is not an iSCSI target");
    /* Only a refusal is final: a broken connection is worth another try. */
    if (error.code != EACCES && error.code != ENOENT && error.code != EPROTO)
        error.code = EAGAIN;
    lose(initiator_of(wire), &error);
}

static const struct wire_handler handler = {
    .place = place,
    .receive = receive,
    .ended = ended,
};

/* ---- Dialling ---- */

int start_dialling(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family,
                    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    /* Closing, even by a kill, then drops what is unsent. Otherwise a stale
     * write could reach the target after those of the next connection. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0},
               sizeof(struct linger));
    if (connect(fd, address, length) < 0 && errno != EINPROGRESS) {
        int err = -errno;

        close(fd);
        return err;
    }
    return fd;
}

/* Tries the next address. code is why the one before failed. */
static void dial_next(struct initiator *initiator, int code)
{
    const struct addrinfo *address;
    struct storm_error error;

    watch_close(&initiator->dialling);
    while ((address = route_next(&initiator->route))) {
        int fd = start_dialling(address->ai_addr, address->ai_addrlen);

        if (fd >= 0) {
            watch_open(&initiator->dialling, fd, EPOLLOUT);
            initiator->silent_ticks = 0;
            timer_start(&initiator->watchdog, TICK_MS);
            return;
        }
        code = -fd;
    }
    storm_fail(&error, EAGAIN, "cannot connect%s: %s",
               initiator->route.redirected ? " to where the target redirects"
                                           : "",
               strerror(code));
    lose(initiator, &error);
}

static void dialled(struct watch *watch, uint32_t events)
{
    struct initiator *initiator = CONTAINER(watch, struct initiator, dialling);
    struct wire *wire = &initiator->exchange.wire;
    int code = 0;

    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &code,
               &(socklen_t){sizeof code});
    if (code) {
        dial_next(initiator, code);
        return;
    }
    wire->handler = &handler;
    wire->max_data_length = OUR_SEGMENT_LENGTH;
    wire->max_backlog = MAX_BACKLOG;
    wire_open(wire, watch_release(watch));
    initiator->dialogue = dialogue_begin(
        &initiator->url, &initiator->credentials, initiator->digests);
    send_login(initiator);
}

static bool has_waited_enough(const struct initiator *initiator)
{
    uint64_t ticks = initiator->silent_ticks;

    return ticks >= MAX_SILENT_TICKS &&
           (initiator->dialogue ||
            (ticks - 1) * TICK_MS >= initiator->silence_ms);
}

static void tick(struct timer *timer)
{
    struct initiator *initiator = CONTAINER(timer, struct initiator, watchdog);
    unsigned ticks = ++initiator->silent_ticks;
    struct storm_error error;

    timer_start(timer, TICK_MS);
    if (initiator->dialling.open) {
        if (ticks >= MAX_DIALLING_TICKS)
            dial_next(initiator, ETIMEDOUT);
    } else if (has_waited_enough(initiator)) {
        storm_fail(&error, EAGAIN, "the target does not answer");
        lose(initiator, &error);
    } else if (ticks > 1 && !initiator->dialogue) {
        exchange_ping(&initiator->exchange);
    }
}

static void route_ready(struct route *route, const struct storm_error *error)
{
    struct initiator *initiator = CONTAINER(route, struct initiator, route);

    if (error)
        lose(initiator, error);
    else
        dial_next(initiator, EADDRNOTAVAIL);
}

void initiator_connect(struct initiator *initiator)
{
    initiator->dialling.ready = dialled;
    initiator->watchdog.expired = tick;
    initiator->exchange.lun = initiator->url.lun;
    exchange_reset(&initiator->exchange);
    initiator->route.ready = route_ready;
    route_start(&initiator->route);
}
