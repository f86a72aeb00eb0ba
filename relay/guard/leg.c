#include "leg.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "link.h"

#define LOGINS_PER_SECOND 50
#define NOTES_PER_MINUTE 10
#define MAX_NOTES 100

/* A listener, and for each link two sockets. */
#define FILES_PER_LEG (1 + 2 * LEG_MAX_LINKS)

static TAILQ_HEAD(, leg) legs = TAILQ_HEAD_INITIALIZER(legs);
static long leg_count;
static json_t *notes;

static bool spend(struct allowance *allowance, unsigned limit, uint64_t period)
{
    if (loop_now() >= allowance->ends)
        *allowance = (struct allowance){.ends = loop_now() + period};
    if (allowance->used == limit)
        return false;
    allowance->used++;
    return true;
}

bool leg_may_log_in(struct leg *leg)
{
    return spend(&leg->logins, LOGINS_PER_SECOND, 1000);
}

static void keep_note(const struct leg *leg, const char *text)
{
    if (!notes)
        notes = must(json_array());
    json_array_append_new(
        notes, json_sprintf("port %u: %s", ntohs(leg->address.sin_port), text));
}

void leg_note(struct leg *leg, const char *format, ...)
{
    char text[320];
    va_list arguments;

    if (json_array_size(notes) >= MAX_NOTES ||
        !spend(&leg->notes, NOTES_PER_MINUTE, 60 * 1000)) {
        leg->notes_left_out++;
        return;
    }
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    keep_note(leg, text);
}

json_t *legs_take_notes(void)
{
    struct leg *leg;
    json_t *taken;
    char text[64];

    TAILQ_FOREACH(leg, &legs, entry) {
        if (leg->notes_left_out && loop_now() >= leg->notes.ends) {
            snprintf(text, sizeof text, "%u more lines were left out",
                     leg->notes_left_out);
            keep_note(leg, text);
            leg->notes_left_out = 0;
        }
    }
    taken = notes ? notes : json_array();
    notes = NULL;
    return taken;
}

static void admit(struct watch *listener, uint32_t events)
{
    struct leg *leg = CONTAINER(listener, struct leg, listener);
    struct sockaddr_in peer;
    int fd = accept4(listener->fd, &peer, &(socklen_t){sizeof peer},
                     SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0)
        return;
    if (peer.sin_addr.s_addr == leg->client.sin_addr.s_addr) {
        link_open(leg, fd);
    } else {
        leg_note(leg, "refused a connection from %s", inet_ntoa(peer.sin_addr));
        close(fd);
    }
}

static bool parse_address(struct sockaddr_in *address, const char *host,
                          int port)
{
    address->sin_family = AF_INET;
    address->sin_port = htons(port);
    return port > 0 && port <= UINT16_MAX &&
           inet_pton(AF_INET, host, &address->sin_addr) == 1;
}

static int parse(struct leg *leg, struct storm_error *error)
{
    struct terms *terms = &leg->terms;
    const char *address, *client, *box, *target_address;
    int port, target_port, passthrough = false;
    json_error_t problem;

    terms->lun = ANY_LUN;
    /* The box's ID is only there to make a new box's leg a different one. */
    if (json_unpack_ex(leg->description, &problem, JSON_STRICT,
                       "{ss si ss ss ss si s?s s?s s?i s?b}", "address",
                       &address, "port", &port, "client", &client, "box", &box,
                       "target_address", &target_address, "target_port",
                       &target_port, "target_iqn", &terms->target_name,
                       "initiator_name", &terms->initiator_name, "lun",
                       &terms->lun, "passthrough", &passthrough) < 0)
        return storm_fail(error, EINVAL, "a leg is malformed: %s",
                          problem.text);
    if (!parse_address(&leg->address, address, port) ||
        !parse_address(&leg->client, client, port) ||
        !parse_address(&leg->portal, target_address, target_port))
        return storm_fail(error, EINVAL,
                          "leg %d needs IPv4 addresses and TCP ports", port);
    if (json_object_get(leg->description, "lun") &&
        (terms->lun < 0 || terms->lun > ISCSI_LUN_MAX))
        return storm_fail(error, EINVAL, "leg %d has an impossible LUN", port);
    terms->passthrough = passthrough;
    if (passthrough && (!terms->initiator_name || terms->lun == ANY_LUN))
        return storm_fail(error, EINVAL,
                          "leg %d needs an initiator name and a LUN", port);
    return 0;
}

static int start_listening(struct leg *leg, struct storm_error *error)
{
    int fd = link_socket(), on = 1;

    /* The address may come later, and may go for a while. */
    if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof on) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &leg->address, sizeof leg->address) < 0 ||
        listen(fd, 2 * LEG_MAX_LINKS) < 0) {
        fail_errno(error, "cannot listen on port %u",
                   ntohs(leg->address.sin_port));
        if (fd >= 0)
            close(fd);
        return -error->code;
    }
    leg->listener.ready = admit;
    watch_open(&leg->listener, fd, EPOLLIN);
    return 0;
}

static void release(struct task *task)
{
    struct leg *leg = CONTAINER(task, struct leg, release);

    json_decref(leg->description);
    free(leg);
}

static int open_leg(json_t *description, struct storm_error *error)
{
    struct leg *leg;

    /* No leg can use up another's descriptors. One share is the guard's. */
    if ((leg_count + 2) * FILES_PER_LEG > sysconf(_SC_OPEN_MAX))
        return storm_fail(error, EMFILE,
                          "the limit on open files allows only %ld legs",
                          leg_count);
    leg = NEW(struct leg);
    leg->description = json_incref(description);
    leg->release.run = release;
    TAILQ_INIT(&leg->links);
    if (parse(leg, error) < 0 || start_listening(leg, error) < 0) {
        release(&leg->release);
        return -error->code;
    }
    TAILQ_INSERT_TAIL(&legs, leg, entry);
    leg_count++;
    return 0;
}

static void close_leg(struct leg *leg)
{
    watch_close(&leg->listener);
    links_reset(leg);
    TAILQ_REMOVE(&legs, leg, entry);
    leg_count--;
    task_defer(&leg->release);
}

static bool strike_out(json_t *descriptions, const json_t *wanted)
{
    json_t *description;
    size_t i;

    json_array_foreach(descriptions, i, description)
        if (json_equal(description, wanted))
            return json_array_remove(descriptions, i) == 0;
    return false;
}

int legs_replace(json_t *descriptions, struct storm_error *error)
{
    json_t *missing = json_copy(descriptions), *description;
    int result = 0;
    size_t i;

    for (struct leg *leg = TAILQ_FIRST(&legs), *next; leg; leg = next) {
        next = TAILQ_NEXT(leg, entry);
        if (!strike_out(missing, leg->description))
            close_leg(leg);
    }
    json_array_foreach(missing, i, description)
        if (open_leg(description, error) < 0)
            result = -error->code;
    json_decref(missing);
    return result;
}
