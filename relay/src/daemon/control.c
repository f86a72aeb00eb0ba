#include "daemon/control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/error.h"
#include "core/report.h"
#include "daemon/commands.h"

#define MAX_CLIENTS 16

struct client {
    struct watch watch;
    uint64_t last_heard;
    struct reply *awaited; /* Further requests wait until it has been sent. */
    bool has_said_all;
    size_t length;
    char input[COMMAND_MAX_SIZE + 1];
};

struct reply {
    struct storm_report report;
    struct client *client; /* NULL once it has gone. */
};

static struct relay *relay;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct watch listener;
static struct client clients[MAX_CLIENTS];

/* Drops the first bytes of the input, leaving no secret behind. */
static void forget(struct client *client, size_t length)
{
    client->length -= length;
    memmove(client->input, client->input + length, client->length);
    explicit_bzero(client->input + client->length, length);
}

static void drop(struct client *client)
{
    if (client->awaited)
        client->awaited->client = NULL;
    client->awaited = NULL;
    client->has_said_all = false;
    forget(client, client->length);
    watch_close(&client->watch);
}

static void take_request(struct client *client);

/* A client that leaves its replies unread is dropped, not waited for. */
static void send_reply(struct task *task)
{
    struct reply *reply = CONTAINER(task, struct reply, report.finished);
    struct client *client = reply->client;
    char *text = must(json_dumps(reply->report.object, JSON_COMPACT));
    ssize_t size = strlen(text) + 1;

    text[size - 1] = '\n';
    if (client) {
        client->awaited = NULL;
        if (write(client->watch.fd, text, size) == size)
            take_request(client);
        else
            drop(client);
    }
    free(text);
    json_decref(reply->report.object);
    free(reply);
}

static void run(struct client *client, size_t length)
{
    struct reply *reply = client->awaited = NEW(struct reply);

    reply->client = client;
    reply->report.object = must(json_object());
    reply->report.finished.run = send_reply;
    watch_set(&client->watch, 0);
    commands_run(relay, client->input, length, &reply->report);
    forget(client, MIN(length + 1, client->length));
}

static void take_request(struct client *client)
{
    char *end = memchr(client->input, '\n', client->length);

    if (!end && client->length > COMMAND_MAX_SIZE)
        client->has_said_all = true;
    if (end)
        run(client, end - client->input);
    else if (!client->has_said_all)
        watch_set(&client->watch, EPOLLIN);
    else if (client->length)
        run(client, client->length);
    else
        drop(client);
}

static void hear(struct watch *watch, uint32_t events)
{
    struct client *client = CONTAINER(watch, struct client, watch);

    /* While a reply is awaited, only a hang-up is heard of. */
    if (client->awaited) {
        drop(client);
        return;
    }

    ssize_t count = read(watch->fd, client->input + client->length,
                         sizeof client->input - client->length);
    if (count < 0 && errno == EAGAIN)
        return;
    client->last_heard = loop_now();
    client->length += MAX(count, 0);
    client->has_said_all = count <= 0;
    take_request(client);
}

/* Takes a free slot, or else that of the client silent for longest. */
static void accept_client(struct watch *watch, uint32_t events)
{
    int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct client *slot = clients;

    if (fd < 0)
        return;
    for (size_t i = 1; i < MAX_CLIENTS && slot->watch.open; i++)
        if (!clients[i].watch.open || clients[i].last_heard < slot->last_heard)
            slot = &clients[i];
    drop(slot);
    slot->last_heard = loop_now();
    slot->watch.ready = hear;
    watch_open(&slot->watch, fd, EPOLLIN);
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A killed relay leaves its socket behind, with nobody listening. */
static void remove_if_stale(void)
{
    int fd = new_socket();
    struct stat file;

    if (lstat(address.sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 &&
        errno == ECONNREFUSED)
        unlink(address.sun_path);
    close(fd);
}

int control_open(struct relay *owner, const char *path,
                 struct storm_error *error)
{
    if (!*path || strlen(path) >= sizeof address.sun_path)
        return storm_fail(error, EINVAL,
                          "the path of --control must have 1 to %zu bytes",
                          sizeof address.sun_path - 1);
    relay = owner;
    strcpy(address.sun_path, path);
    remove_if_stale();

    /* On Linux, the file takes its mode from the socket. */
    int fd = new_socket();
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, MAX_CLIENTS) < 0)
        return fail_errno(error, "cannot open the control socket %s", path);
    listener.ready = accept_client;
    watch_open(&listener, fd, EPOLLIN);
    return 0;
}

void control_close(void)
{
    if (listener.open)
        unlink(address.sun_path);
    watch_close(&listener);
}
