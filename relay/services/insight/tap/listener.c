#include "listener.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define INPUT_ROOM (8 * TAP_MAX_MESSAGE)
/* At one go, so that a tap that never pauses does not stop all I/O. */
#define MAX_READS 64
/* The blocks that lost messages were about may come until the guest has written
 * out its cache. */
#define LOSS_MS 60000
/* To be woken costs more than a message does. So a tap that has just spoken is
 * next heard when a block arrives, or after this long. */
#define REST_MS 50

struct peer {
    struct storm_watch *watch; /* NULL if there is no such peer. */
    int fd;
};

struct listener {
    const struct audience *audience;
    void *context;
    struct sockaddr_un address;
    bool is_bound;
    struct peer door; /* Its fd is -1, or not yet watched, until the start. */

    /* A caller takes the tap's place only once it has greeted. So to ask
     * whether the socket is in use disturbs nothing. */
    struct peer caller;
    struct tap_greeting greeting;
    size_t greeted;

    struct peer tap;
    uint8_t input[INPUT_ROOM];
    size_t length;
    bool is_partial;
    uint64_t lossy_until;
    struct storm_timer *rest;
    uint64_t rest_until;

    uint64_t connections, messages, lost, refusals;
    const char *refusal; /* The reason for the last. */
};

static void hang_up(struct peer *peer)
{
    storm_watch_free(peer->watch);
    *peer = (struct peer){.fd = -1};
}

static void refuse(struct listener *listener, struct peer *peer,
                   const char *reason)
{
    listener->refusals++;
    listener->refusal = reason;
    hang_up(peer);
}

/* Returns how much came, which is 0 too if the peer has gone. */
static size_t receive(struct peer *peer, void *data, size_t room)
{
    ssize_t length = peer->watch ? recv(peer->fd, data, room, 0) : 0;

    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        hang_up(peer);
    return MAX(length, 0);
}

/* ---- Messages. Each function returns what is wrong with one, or NULL. ---- */

#define TOO_SHORT "a message is too short for its type"

static const char *parse_chunks(const uint8_t *data, size_t length,
                                struct message *message,
                                char path[TAP_MAX_PATH + 1])
{
    struct tap_chunks chunks;

    if (length < sizeof chunks)
        return TOO_SHORT;
    memcpy(&chunks, data, sizeof chunks);

    size_t count = le16toh(chunks.count), sums = count * sizeof(uint64_t);
    size_t path_length = le16toh(chunks.path_length);

    if (chunks.io_class > STORM_CLASS_MAX)
        return "a class is too high";
    if (count > TAP_MAX_SUMS || path_length > TAP_MAX_PATH)
        return "a message has too many checksums, or too long a path";
    if (sizeof chunks + sums + path_length > length)
        return TOO_SHORT;
    memcpy(path, data + sizeof chunks + sums, path_length);
    path[path_length] = '\0';
    message->io_class = chunks.io_class;
    message->flags = chunks.flags;
    message->count = count;
    message->sums = data + sizeof chunks;
    message->path = path;
    return NULL;
}

static const char *parse_range(const uint8_t *data, size_t length,
                               struct message *message)
{
    struct tap_range range;

    if (length < sizeof range)
        return TOO_SHORT;
    memcpy(&range, data, sizeof range);

    uint64_t start = le64toh(range.offset), bytes = le64toh(range.length);

    if (!range.file || start > INT64_MAX ||
        (bytes != TAP_TO_THE_END && bytes > INT64_MAX - start))
        return "a range has no file, or is too far";
    message->file = le64toh(range.file);
    message->start = start;
    message->end = start + MIN(bytes, INT64_MAX - start);
    return NULL;
}

static const char *note_loss(struct listener *listener, const uint8_t *data,
                             size_t length)
{
    struct tap_lost lost;

    if (length < sizeof lost)
        return TOO_SHORT;
    memcpy(&lost, data, sizeof lost);
    listener->lost += MIN(le64toh(lost.messages), INT64_MAX - listener->lost);
    listener->lossy_until = storm_now() + LOSS_MS;
    return NULL;
}

static const char *take_message(struct listener *listener, uint32_t type,
                                const uint8_t *data, size_t length)
{
    struct message message = {.type = type};
    char path[TAP_MAX_PATH + 1];
    const char *fault = NULL;

    listener->messages++;
    switch (type) {
    case TAP_WRITING:
    case TAP_READ:
        fault = parse_chunks(data, length, &message, path);
        break;
    case TAP_WROTE:
    case TAP_CUT:
    case TAP_DELETED:
        fault = parse_range(data, length, &message);
        break;
    case TAP_COPYING:
        break;
    case TAP_LOST:
        return note_loss(listener, data, length);
    case TAP_PARTIAL:
        listener->is_partial = true;
        return NULL;
    default:
        return NULL;
    }
    if (!fault)
        listener->audience->hear(listener->context, &message);
    return fault;
}

/* Takes those that are whole, and keeps the rest. */
static const char *take_input(struct listener *listener)
{
    struct tap_header header;
    size_t at = 0;

    while (listener->length - at >= sizeof header) {
        memcpy(&header, listener->input + at, sizeof header);

        size_t length = le32toh(header.length);

        if (!length || length % 8 || length > TAP_MAX_MESSAGE)
            return "a message has an impossible length";
        if (length > listener->length - at)
            break;

        const char *fault = take_message(listener, le32toh(header.type),
                                         listener->input + at, length);
        if (fault)
            return fault;
        at += length;
    }
    listener->length -= at;
    memmove(listener->input, listener->input + at, listener->length);
    return NULL;
}

/* ---- Connections ---- */

/* Returns whether anything came. */
static bool read_tap(struct listener *listener)
{
    size_t total = 0;

    for (int i = 0; i < MAX_READS; i++) {
        size_t room = INPUT_ROOM - listener->length;
        size_t length =
            receive(&listener->tap, listener->input + listener->length, room);

        total += length;
        listener->length += length;

        const char *fault = length ? take_input(listener) : NULL;

        if (fault)
            refuse(listener, &listener->tap, fault);
        if (length < room)
            break;
    }
    listener->audience->pause(listener->context);
    return total > 0;
}

static void rest(struct listener *listener)
{
    /* While blocks keep coming, the timer is moved on before it fires. */
    if (storm_now() + REST_MS / 2 < listener->rest_until)
        return;
    listener->rest_until = storm_now() + REST_MS;
    storm_timer_start(listener->rest, REST_MS);
}

static const char *check_greeting(const struct tap_greeting *greeting)
{
    if (memcmp(greeting->magic, TAP_MAGIC, sizeof greeting->magic))
        return "the peer is not a tap";
    if (le32toh(greeting->version) != TAP_VERSION ||
        le32toh(greeting->chunk_size) != TAP_CHUNK)
        return "the tap has another version or size of chunk";
    return NULL;
}

static void read_greeting(struct listener *listener)
{
    listener->greeted += receive(
        &listener->caller, (uint8_t *)&listener->greeting + listener->greeted,
        sizeof listener->greeting - listener->greeted);
    if (listener->greeted < sizeof listener->greeting)
        return;
    listener->greeted = 0;

    const char *fault = check_greeting(&listener->greeting);

    if (fault) {
        refuse(listener, &listener->caller, fault);
        return;
    }
    read_tap(listener);
    hang_up(&listener->tap);
    listener->tap = listener->caller;
    listener->caller = (struct peer){.fd = -1};
    listener->length = 0;
    listener->is_partial = false;
    listener->connections++;
}

static void hear_peers(void *context)
{
    struct listener *listener = context;

    if (listener->caller.watch)
        read_greeting(listener);

    bool has_spoken = read_tap(listener);

    if (has_spoken && listener->tap.watch) {
        storm_watch_pause(listener->tap.watch, true);
        rest(listener);
    }
}

static void end_rest(void *context)
{
    struct listener *listener = context;

    hear_peers(listener);
    if (listener->tap.watch && storm_now() >= listener->rest_until)
        storm_watch_pause(listener->tap.watch, false);
}

static void answer_door(void *context)
{
    struct listener *listener = context;
    int fd =
        accept4(listener->door.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0) {
        hear_peers(listener);
        hang_up(&listener->caller);
        listener->caller =
            (struct peer){storm_watch_new(fd, hear_peers, listener), fd};
        listener->greeted = 0;
    }
    hear_peers(listener);
}

void listener_drain(struct listener *listener)
{
    if (listener->tap.watch)
        hear_peers(listener);
    if (!listener->tap.watch && listener->door.watch)
        answer_door(listener);
}

bool listener_is_connected(const struct listener *listener)
{
    return listener->tap.watch;
}

bool listener_hears_all(const struct listener *listener)
{
    return !listener->is_partial && storm_now() >= listener->lossy_until;
}

/* ---- Life ---- */

int listener_check_path(const char *path, struct storm_error *error)
{
    size_t room = sizeof((struct sockaddr_un){0}).sun_path;

    if (!*path || strlen(path) >= room)
        return storm_fail(error, EINVAL,
                          "the path of tap must have 1 to %zu bytes", room - 1);
    return 0;
}

struct listener *listener_new(const char *path, const struct audience *audience,
                              void *context)
{
    struct listener *listener = new_table(1, sizeof *listener);

    listener->audience = audience;
    listener->context = context;
    listener->address.sun_family = AF_UNIX;
    strcpy(listener->address.sun_path, path);
    listener->door.fd = -1;
    listener->refusal = "";
    return listener;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A relay that was killed leaves its socket behind. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat file;

    if (lstat(address->sun_path, &file) < 0 || !S_ISSOCK(file.st_mode))
        return;

    int fd = new_socket();

    if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 &&
        errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(fd);
}

int listener_open(struct listener *listener, struct storm_error *error)
{
    const struct sockaddr_un *address = &listener->address;

    remove_if_stale(address);

    /* On Linux, the file takes its mode from the socket. */
    int fd = listener->door.fd = new_socket();

    listener->is_bound =
        fd >= 0 && !fchmod(fd, 0600) &&
        !bind(fd, (const struct sockaddr *)address, sizeof *address);
    if (!listener->is_bound || listen(fd, 8) < 0)
        return storm_fail(error, errno, "cannot open the tap's socket %s: %s",
                          address->sun_path, strerror(errno));
    return 0;
}

void listener_start(struct listener *listener)
{
    listener->rest = storm_timer_new(end_rest, listener);
    listener->door.watch =
        storm_watch_new(listener->door.fd, answer_door, listener);
}

void listener_status(const struct listener *listener,
                     struct storm_report *report)
{
    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_NUMBER("tap_connected", listener_is_connected(listener)),
            STORM_NUMBER("tap_connections", listener->connections),
            STORM_NUMBER("tap_messages", listener->messages),
            STORM_NUMBER("tap_lost", listener->lost),
            STORM_NUMBER("tap_refusals", listener->refusals),
            STORM_TEXT("tap_refusal", listener->refusal)));
}

void listener_stop(struct listener *listener)
{
    if (listener->is_bound)
        unlink(listener->address.sun_path);
    listener->is_bound = false;
    if (!listener->door.watch && listener->door.fd >= 0)
        close(listener->door.fd);
    storm_timer_free(listener->rest);
    listener->rest = NULL;
    hang_up(&listener->door);
    hang_up(&listener->caller);
    hang_up(&listener->tap);
}

void listener_free(struct listener *listener)
{
    listener_stop(listener);
    free(listener);
}
