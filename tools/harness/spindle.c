/* Preloaded into a tgtd that has one thread for each LUN: that thread is the
 * head of a disk. spindle.py describes the model, and makes the panel. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS 1000000000
#define SEEK_NS 8000000
#define BYTES_PER_SECOND 120000000
/* A real disk would wait for so short a gap to pass under its head. */
#define SHORT_SEEK_BYTES (BYTES_PER_SECOND / (SECOND_NS / SEEK_NS))

/* Less is not worth a sleep, and is left to the next command. */
#define LEAST_SLEEP_NS 200000
/* The most that later commands make up for, when one has taken too long. */
#define MOST_CREDIT_NS 2000000

/* The file IMAGE.panel. */
struct panel {
    uint64_t is_delayed;
    uint64_t reads, bytes_read;
    uint64_t writes, bytes_written;
    uint64_t flushes;
    uint64_t seeks, short_seeks;
    uint64_t busy_ns;
};

static __thread struct {
    struct panel *panel;
    off64_t position;
    int64_t debt_ns;
} head;

static __typeof__(pread64) *real_pread;
static __typeof__(pwrite64) *real_pwrite;

__attribute__((constructor)) static void find_real_calls(void)
{
    real_pread = dlsym(RTLD_NEXT, "pread64");
    real_pwrite = dlsym(RTLD_NEXT, "pwrite64");
}

static struct panel *panel_of(int image)
{
    char link[32], path[PATH_MAX + sizeof ".panel"] = "";

    if (head.panel)
        return head.panel;
    snprintf(link, sizeof link, "/proc/self/fd/%d", image);

    int file = readlink(link, path, PATH_MAX) < 0
                   ? -1
                   : open(strcat(path, ".panel"), O_RDWR);
    head.panel = mmap(NULL, sizeof *head.panel, PROT_READ | PROT_WRITE,
                      MAP_SHARED, file, 0);
    if (head.panel == MAP_FAILED) {
        perror(path);
        abort();
    }
    close(file);
    return head.panel;
}

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* Returns how long it takes. */
static int64_t move_head(off64_t offset, size_t length)
{
    int64_t gap = offset - head.position;
    int64_t cost = (gap ? SEEK_NS : 0) + length * SECOND_NS / BYTES_PER_SECOND;

    head.position = offset + length;
    head.panel->seeks += gap != 0;
    head.panel->short_seeks += gap > 0 && gap < SHORT_SEEK_BYTES;
    head.panel->busy_ns += cost;
    return cost;
}

/* What the real call has taken counts towards the cost. */
static void take_time(int64_t began, int64_t cost)
{
    if (!head.panel->is_delayed)
        return;

    int64_t due = began + head.debt_ns + cost;
    struct timespec end = {due / SECOND_NS, due % SECOND_NS};

    if (due - now_ns() >= LEAST_SLEEP_NS)
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) ==
               EINTR)
            continue;
    head.debt_ns = due - now_ns();
    if (head.debt_ns < -MOST_CREDIT_NS)
        head.debt_ns = -MOST_CREDIT_NS;
}

ssize_t pread64(int image, void *data, size_t length, off64_t offset)
{
    struct panel *panel = panel_of(image);
    int64_t began = now_ns();
    ssize_t result = real_pread(image, data, length, offset);

    panel->reads++;
    panel->bytes_read += length;
    take_time(began, move_head(offset, length));
    return result;
}

ssize_t pwrite64(int image, const void *data, size_t length, off64_t offset)
{
    struct panel *panel = panel_of(image);
    int64_t began = now_ns();
    ssize_t result = real_pwrite(image, data, length, offset);

    panel->writes++;
    panel->bytes_written += length;
    take_time(began, move_head(offset, length));
    return result;
}

/* Each write has been paid for, and the host's own disk is no part of this. */
int fdatasync(int image)
{
    panel_of(image)->flushes++;
    return 0;
}
