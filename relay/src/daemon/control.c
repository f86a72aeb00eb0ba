#include "daemon/control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/error.h"
#include "daemon/commands.h"

#define MAX_CLIENTS 16

struct client {
    struct watch watch;
    uint64_t last_heard;
    size_t length;
    char input[COMMAND_MAX_SIZE + 1];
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
    forget(client, client->length);
    watch_close(&client->watch);
}

/* A client that leaves its replies unread is dropped, not waited for. */
static void answer(struct client *client, size_t length)
{
    json_t *reply = commands_run(relay, client->input, length);
    char *text = must(json_dumps(reply, JSON_COMPACT));
    ssize_t size = strlen(text) + 1;

    text[size - 1] = '\n';
    if (write(client->watch.fd, text, size) != size ||
        length > COMMAND_MAX_SIZE)
        drop(client);
    else
        forget(client, MIN(length + 1, client->length));
    free(text);
    json_decref(reply);
}

static void hear(struct watch *watch, uint32_t events)
{
    struct client *client = CONTAINER(watch, struct client, watch);
    ssize_t count = read(watch->fd, client->input + client->length,
                         sizeof client->input - client->length);
    char *end;

    if (count < 0 && errno == EAGAIN)
        return;
    client->last_heard = loop_now();
    client->length += MAX(count, 0);
    while ((end = memchr(client->input, '\n', client->length)))
        answer(client, end - client->input);
    if (client->length > COMMAND_MAX_SIZE || (count == 0 && client->length))
        answer(client, client->length);
    if (count <= 0)
        drop(client);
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
