/* The linker sends the cache's reads and writes here, and this claim_file comes
 * before the real one. The file is memory, so a branch has its own. */
#include "disk.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../../../services/cache/blocks/claim.h"
#include "../world.h"

#define ROOM (512 * KIB)

static enum {
    SOUND,
    CRAMPED,
    BROKEN,
    SLUGGISH,
    STUCK,
    FORGETFUL,
    HEALTHS,
} health;

/* Every relay gets the same bytes, as if none had emptied the file. */
static uint8_t bytes[ROOM], earlier[ROOM];
static size_t size;
static unsigned in_memory_in;

int claim_file(const struct storm_stage *stage, const char *path,
               struct storm_error *error)
{
    in_memory_in = between(1, 4);
    if (health == BROKEN)
        return storm_fail(error, EIO, "the disk is broken");
    return eventfd(0, 0);
}

void disk_change_health(void)
{
    health = one_in(3) ? SOUND : below(HEALTHS);
    TRACE("the cache's disk has health %d", health);
}

void disk_cure(void)
{
    health = SOUND;
}

void disk_tamper(void)
{
    size_t at = below(size + 1);

    TRACE("the cache's file is tampered with");
    if (one_in(3)) {
        memset(bytes + at, 0, size - at);
        size = at;
    } else if (one_in(2)) {
        memcpy(bytes, earlier, size);
    } else {
        for (; at < size; at += between(1, 8 * KIB))
            bytes[at] ^= 1 << below(8);
    }
    if (one_in(2))
        memcpy(earlier, bytes, size);
}

struct delay {
    struct alarm alarm;
    sem_t over;
};

static void end_delay(struct alarm *alarm)
{
    sem_post(&CONTAINER(alarm, struct delay, alarm)->over);
}

/* On a worker. */
static void take_time(void)
{
    struct delay delay = {.alarm.ring = end_delay};

    do {
        alarm_set(&delay.alarm, health == SLUGGISH || health == STUCK
                                    ? spread(20 * MS, 1 * SECONDS)
                                    : spread(10, 5 * MS));
        sem_wait(&delay.over);
    } while (health == STUCK);
}

static ssize_t fail_with(int code)
{
    errno = code;
    return -1;
}

static ssize_t copy_out(void *data, size_t length, size_t offset)
{
    length = offset < size ? MIN(length, size - offset) : 0;
    memcpy(data, bytes + offset, length);
    return length;
}

__typeof__(pread) __wrap_pread64;
__typeof__(pwrite) __wrap_pwrite64;
__typeof__(preadv2) __wrap_preadv64v2;

ssize_t __wrap_preadv64v2(int fd, const struct iovec *parts, int count,
                          off_t offset, int flags)
{
    if (health != SOUND || !one_in(in_memory_in))
        return fail_with(EAGAIN);
    TALLY("hits read on the loop");
    return copy_out(parts->iov_base, parts->iov_len, offset);
}

ssize_t __wrap_pread64(int fd, void *data, size_t length, off_t offset)
{
    take_time();
    if (health == BROKEN && one_in(2))
        return fail_with(EIO);
    TALLY("hits read by a worker");

    ssize_t result = copy_out(data, length, offset);
    take_time();
    return result;
}

ssize_t __wrap_pwrite64(int fd, const void *data, size_t length, off_t offset)
{
    take_time();
    if (offset + length > ROOM)
        violation("size", "the cache's file has outgrown size=");
    if (health == BROKEN && one_in(2))
        return fail_with(EIO);
    if (health == CRAMPED && offset + length > size)
        return fail_with(ENOSPC);
    if (one_in(20))
        length = between(1, length);
    if (health != FORGETFUL)
        memcpy(bytes + offset, data, length);
    size = MAX(size, offset + length);
    return length;
}
