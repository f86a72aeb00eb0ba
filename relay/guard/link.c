#include "link.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "passthrough.h"
#include "stream.h"

#define LOGIN_SECONDS 30

/* A login goes in lockstep, a whole PDU at a time. What the box sends ahead
 * of its turn stays unread, and is judged by the rules that hold by then. */
struct handshake {
    enum {
        READ_REQUEST,
        SEND_REQUEST,
        READ_REPLY,
        SEND_REPLY
    } step;
    size_t done;
    uint8_t pdu[PDU_HEADER_SIZE + TEXT_PDU_SIZE];
    /* The header of the latest request, to answer a refusal with. */
    uint8_t request[PDU_HEADER_SIZE];
    struct login login;
};

struct link {
    struct leg *leg;
    struct watch box, target;
    /* NULL once the login is over. */
    struct handshake *handshake;
    struct timer deadline;
    struct stream requests, replies;
    struct task release;
    TAILQ_ENTRY(link) entry;
};

static void reset_at_close(int fd, bool reset)
{
    struct linger linger = {.l_onoff = reset};

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

int link_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return fd;
    reset_at_close(fd, true);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    return fd;
}

static void end_handshake(struct link *link)
{
    timer_stop(&link->deadline);
    free(link->handshake);
    link->handshake = NULL;
}

static void release(struct task *task)
{
    free(CONTAINER(task, struct link, release));
}

static void reset(struct link *link)
{
    watch_close(&link->target);
    watch_close(&link->box);
    end_handshake(link);
    stream_discard(&link->requests);
    stream_discard(&link->replies);
    TAILQ_REMOVE(&link->leg->links, link, entry);
    task_defer(&link->release);
}

/* Ends a link, but lets the box read what has been sent to it. */
static void finish(struct link *link)
{
    reset_at_close(link->box.fd, false);
    reset(link);
}

void links_reset(struct leg *leg)
{
    while (!TAILQ_EMPTY(&leg->links))
        reset(TAILQ_FIRST(&leg->links));
}

static void await(struct link *link, uint32_t box, uint32_t target)
{
    watch_set(&link->box, box | EPOLLRDHUP);
    if (link->target.open)
        watch_set(&link->target, target);
}

/* After the login */

static void await_streams(struct link *link)
{
    bool up = link->requests.waiting, down = link->replies.waiting;

    await(link, (up ? 0 : EPOLLIN) | (down ? EPOLLOUT : 0),
          (down ? 0 : EPOLLIN) | (up ? EPOLLOUT : 0));
}

static void start_streams(struct link *link)
{
    link->requests.terms = &link->leg->terms;
    link->requests.framing = link->handshake->login.framing;
    link->requests.writes = NEW(struct writes);
    end_handshake(link);
    await_streams(link);
}

static void move(struct link *link, bool requests, bool replies)
{
    int box = link->box.fd, target = link->target.fd;
    struct storm_error error;

    if (replies && stream_move(&link->replies, target, box, &error) < 0) {
        if (error.code == ESHUTDOWN)
            finish(link);
        else
            reset(link);
    } else if (requests &&
               stream_move(&link->requests, box, target, &error) < 0) {
        if (error.code == EPERM)
            leg_note(link->leg, "refused %s", error.message);
        reset(link);
    } else {
        await_streams(link);
    }
}

/* The login */

static void fail_login(struct link *link, unsigned status)
{
    const uint8_t *request = link->handshake->request;
    uint8_t reply[PDU_HEADER_SIZE] = {PDU_LOGIN_RESPONSE};

    memcpy(reply + PDU_ISID, request + PDU_ISID, ISCSI_ISID_SIZE);
    put32(reply + PDU_TASK_TAG, get32(request + PDU_TASK_TAG));
    put16(reply + PDU_LOGIN_STATUS, status);
    send(link->box.fd, reply, sizeof reply, 0);
    finish(link);
}

static void lose_target(struct link *link, const char *cause)
{
    leg_note(link->leg, "cannot reach the target: %s", cause);
    fail_login(link, LOGIN_TARGET_ERROR);
}

static void give_up(struct timer *timer)
{
    struct link *link = CONTAINER(timer, struct link, deadline);

    leg_note(link->leg, "a login took the %s over %d seconds",
             link->box.events & (EPOLLIN | EPOLLOUT) ? "box" : "target",
             LOGIN_SECONDS);
    reset(link);
}

static int dial(struct link *link, struct storm_error *error)
{
    struct leg *leg = link->leg;
    int fd;

    if (!leg_may_log_in(leg))
        return storm_fail(error, LOGIN_OUT_OF_RESOURCES, "a flood of logins");
    if ((fd = link_socket()) >= 0) {
        watch_open(&link->target, fd, 0);
        if (connect(fd, &leg->portal, sizeof leg->portal) == 0 ||
            errno == EINPROGRESS)
            return 0;
    }
    return storm_fail(error, LOGIN_TARGET_ERROR,
                      "a login, as the target cannot be dialled: %s",
                      strerror(errno));
}

static int take_request(struct link *link, struct storm_error *error)
{
    struct handshake *now = link->handshake;
    const struct terms *terms = &link->leg->terms;

    if (login_check_request(&now->login, terms, now->pdu, error) < 0 ||
        (terms->passthrough &&
         passthrough_rename(&now->login, terms, now->pdu, error) < 0))
        return -1;
    return link->target.open ? 0 : dial(link, error);
}

static int take_reply(struct handshake *now, struct storm_error *error)
{
    /* The target may have been given another. */
    memcpy(now->pdu + PDU_ISID, now->request + PDU_ISID, ISCSI_ISID_SIZE);
    return login_check_reply(&now->login, now->pdu, error);
}

/* Acts on the bytes that the present step has moved so far. */
static int advance(struct link *link, struct storm_error *error)
{
    struct handshake *now = link->handshake;
    bool request = now->step == READ_REQUEST;

    if (now->done < PDU_HEADER_SIZE)
        return 0;
    if (request)
        memcpy(now->request, now->pdu, PDU_HEADER_SIZE);
    if ((request || now->step == READ_REPLY) &&
        login_check_header(now->pdu,
                           request ? PDU_LOGIN_REQUEST : PDU_LOGIN_RESPONSE,
                           error) < 0)
        return -1;
    if (now->done < PDU_HEADER_SIZE + padded(pdu_data_length(now->pdu)))
        return 0;

    if ((request && take_request(link, error) < 0) ||
        (now->step == READ_REPLY && take_reply(now, error) < 0))
        return -1;
    now->step = now->step == SEND_REPLY ? READ_REQUEST : now->step + 1;
    now->done = 0;
    return 0;
}

static void log_in(struct link *link)
{
    for (struct handshake *now = link->handshake;;) {
        bool reading = now->step == READ_REQUEST || now->step == READ_REPLY;
        bool with_box = now->step == READ_REQUEST || now->step == SEND_REPLY;
        int fd = with_box ? link->box.fd : link->target.fd;
        uint32_t event = reading ? EPOLLIN : EPOLLOUT;
        size_t size = PDU_HEADER_SIZE;
        struct storm_error error;
        ssize_t count;

        if (now->step == READ_REQUEST && now->login.complete)
            return start_streams(link);
        if (now->step == READ_REQUEST && link->target.open && !now->done &&
            get16(now->pdu + PDU_LOGIN_STATUS) != LOGIN_OK)
            return finish(link);

        if (!reading || now->done >= PDU_HEADER_SIZE)
            size += padded(pdu_data_length(now->pdu));
        count = reading ? recv(fd, now->pdu + now->done, size - now->done, 0)
                        : send(fd, now->pdu + now->done, size - now->done, 0);
        if (count < 0 && errno == EAGAIN)
            return await(link, with_box ? event : 0, with_box ? 0 : event);
        if (count <= 0 && with_box)
            return reset(link);
        if (count <= 0)
            return lose_target(link, count ? strerror(errno) : "it hung up");
        now->done += count;
        if (advance(link, &error) < 0) {
            leg_note(link->leg, "refused %s", error.message);
            return fail_login(link, error.code);
        }
    }
}

/* Events */

static void box_ready(struct watch *watch, uint32_t events)
{
    struct link *link = CONTAINER(watch, struct link, box);

    if (events & (EPOLLRDHUP | EPOLLERR | EPOLLHUP))
        reset(link);
    else if (link->handshake)
        log_in(link);
    else
        move(link, events & EPOLLIN, events & EPOLLOUT);
}

static void target_ready(struct watch *watch, uint32_t events)
{
    struct link *link = CONTAINER(watch, struct link, target);
    bool awaited = events & watch->events & (EPOLLIN | EPOLLOUT);

    /* A failure that a read or a write is waiting for is met by that. */
    if (events & (EPOLLERR | EPOLLHUP) && !awaited)
        reset(link);
    else if (link->handshake)
        log_in(link);
    else
        move(link, events & EPOLLOUT, events & EPOLLIN);
}

/* The newcomer wins, for the others may be what a dead relay left behind. */
static void make_room(struct leg *leg)
{
    struct link *link, *unfinished = NULL;
    unsigned count = 0;

    TAILQ_FOREACH(link, &leg->links, entry) {
        count++;
        if (link->handshake && !unfinished)
            unfinished = link;
    }
    if (count == LEG_MAX_LINKS) {
        leg_note(leg, "reset a connection, as there were %u", count);
        reset(unfinished ? unfinished : TAILQ_FIRST(&leg->links));
    }
}

void link_open(struct leg *leg, int fd)
{
    struct link *link = NEW(struct link);

    make_room(leg);
    link->leg = leg;
    link->handshake = NEW(struct handshake);
    link->box.ready = box_ready;
    link->target.ready = target_ready;
    link->deadline.expired = give_up;
    link->release.run = release;
    TAILQ_INSERT_TAIL(&leg->links, link, entry);
    timer_start(&link->deadline, LOGIN_SECONDS * 1000);
    watch_open(&link->box, fd, EPOLLIN | EPOLLRDHUP);
}
