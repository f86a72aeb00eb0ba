/* Preloaded into the relay: once the file $HURRY_FILE exists, the clock jumps
 * ahead to just before each timer that is set. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define LONGEST_WAIT (SECOND / 10)

#pragma GCC visibility push(default)

static int64_t skipped;

static int64_t to_number(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec to_time(int64_t number)
{
    return (struct timespec){number / SECOND, number % SECOND};
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    __typeof__(clock_gettime) *real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);

    if (clock == CLOCK_MONOTONIC)
        *time = to_time(to_number(*time) + skipped);
    return result;
}

/* The relay's timers are absolute, and 0 stops one. */
int timerfd_settime(int fd, int flags, const struct itimerspec *wanted,
                    struct itimerspec *old)
{
    __typeof__(timerfd_settime) *real = dlsym(RTLD_NEXT, "timerfd_settime");
    int64_t due = to_number(wanted->it_value);
    struct itimerspec setting = {0};
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    if (due > to_number(now) + LONGEST_WAIT &&
        access(getenv("HURRY_FILE"), F_OK) == 0)
        skipped += due - to_number(now) - LONGEST_WAIT;
    if (due)
        setting.it_value = to_time(due - skipped);
    return real(fd, flags, &setting, old);
}
