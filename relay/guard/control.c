#include "control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/report.h"
#include "leg.h"

#define VERSION 2
#define MAX_REQUEST (4 * MIB)

/* An abstract name: it belongs to the namespace, and goes with the process. */
static const char name[] = "\0storm-guard";

static uid_t master;
static struct watch listener, caller;
static char request[MAX_REQUEST];
static size_t length;

static int obey(struct storm_error *error)
{
    json_t *root = json_loadb(request, length, 0, NULL);
    json_t *legs = json_object_get(root, "legs");
    int result;

    if (json_integer_value(json_object_get(root, "version")) == VERSION &&
        json_is_array(legs))
        result = legs_replace(legs, error);
    else
        result = storm_fail(error, EINVAL, "the request is not of version %d",
                            VERSION);
    json_decref(root);
    return result;
}

static void answer(void)
{
    struct storm_error error;
    json_t *problem = obey(&error) < 0 ? report_text(error.message) : NULL;
    json_t *reply = json_pack("{si so? so}", "version", VERSION, "error",
                              problem, "notes", legs_take_notes());
    char *text = must(json_dumps(reply, JSON_COMPACT));

    /* The socket's buffer holds the longest reply. */
    send(caller.fd, text, strlen(text), 0);
    free(text);
    json_decref(reply);
}

static void listen_to_caller(struct watch *watch, uint32_t events)
{
    ssize_t count = read(watch->fd, request + length, MAX_REQUEST - length);

    if (count > 0) {
        length += count;
    } else if (count == 0 || errno != EAGAIN) {
        /* Some only connect, to learn our process ID. */
        if (count == 0 && length > 0)
            answer();
        watch_close(watch);
        watch_set(&listener, EPOLLIN);
    }
}

/* Calls are served one at a time, in the order in which they came. */
static void take_call(struct watch *watch, uint32_t events)
{
    int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct ucred peer;

    if (fd < 0)
        return;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer,
                   &(socklen_t){sizeof peer}) < 0 ||
        peer.uid != master) {
        close(fd);
        return;
    }
    watch_set(&listener, 0);
    length = 0;
    caller.ready = listen_to_caller;
    watch_open(&caller, fd, EPOLLIN);
}

int control_open(struct storm_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + sizeof name - 1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    memcpy(address.sun_path, name, sizeof name);
    if (fd < 0 || bind(fd, &address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_errno(error, "cannot open the control socket");
    master = geteuid();
    listener.ready = take_call;
    watch_open(&listener, fd, EPOLLIN);
    return 0;
}
