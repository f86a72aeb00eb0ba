/* A mail server's load, after Filebench's varmail. It makes FILES mailboxes of
 * 16 KB on average. Then each of its PROCESSES goes ROUNDS times through:
 * delete one; make it anew, append and fsync; read another, append and fsync;
 * read a third. An append has 1 byte to 16 KB.
 *
 * usage: mail DIRECTORY FILES PROCESSES ROUNDS
 */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "content.h"

#define MAX_APPEND 16384

static char buffer[1 << 20];

static const char *name_of(long box)
{
    static char name[32];

    snprintf(name, sizeof name, "box%ld", box);
    return name;
}

static void append(int fd, size_t most)
{
    size_t length = 1 + random() % most;
    off_t end = lseek(fd, 0, SEEK_END);

    /* So that a file's first block always has the whole label. */
    if (end == 0 && length < CONTENT_RECORD)
        length = CONTENT_RECORD;
    content_fill(buffer, length, end, "mail", random());
    MUST(write(fd, buffer, length) == (ssize_t)length);
}

static int open_box(long box, int flags)
{
    int fd = open(name_of(box), flags, 0600);

    MUST(fd >= 0);
    return fd;
}

static void read_all(int fd)
{
    ssize_t length;

    while ((length = read(fd, buffer, sizeof buffer)) > 0)
        ;
    MUST(length == 0);
}

/* Each process has the boxes whose numbers leave its own as a remainder. */
static void serve(long own, long processes, long files, long rounds)
{
    long share = files / processes;

    srandom(own + 2);
    while (rounds-- > 0) {
        long box = own + random() % share * processes;
        MUST(unlink(name_of(box)) == 0);
        int fd = open_box(box, O_WRONLY | O_CREAT | O_APPEND);
        append(fd, MAX_APPEND);
        MUST(fsync(fd) == 0 && close(fd) == 0);

        fd = open_box(own + random() % share * processes, O_RDWR | O_APPEND);
        read_all(fd);
        append(fd, MAX_APPEND);
        MUST(fsync(fd) == 0 && close(fd) == 0);

        fd = open_box(own + random() % share * processes, O_RDONLY);
        read_all(fd);
        MUST(close(fd) == 0);
    }
}

int main(int count, char **arguments)
{
    MUST(count == 5 && chdir(arguments[1]) == 0);
    long files = atol(arguments[2]), processes = atol(arguments[3]);
    MUST(processes > 0 && files >= processes);

    for (long box = 0; box < files; box++) {
        int fd = open_box(box, O_WRONLY | O_CREAT | O_TRUNC);
        append(fd, 2 * MAX_APPEND);
        MUST(close(fd) == 0);
    }
    for (long own = 0; own < processes; own++)
        if (fork() == 0) {
            serve(own, processes, files, atol(arguments[4]));
            return 0;
        }
    for (int status; processes-- > 0;)
        MUST(wait(&status) > 0 && status == 0);
    return 0;
}
