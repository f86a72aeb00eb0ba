#include "rig.h"

#include <errno.h>
#include <gcrypt.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#define QUIET_TURNS 3

/* ---- Inputs ---- */

struct input take(struct input *input, size_t length)
{
    struct input taken = {input->bytes, MIN(length, input->size)};

    input->bytes += taken.size;
    input->size -= taken.size;
    return taken;
}

uint8_t take_byte(struct input *input)
{
    return input->size ? *take(input, 1).bytes : 0;
}

uint8_t *take_pdu(struct input *input, struct wire *wire)
{
    struct input start = take(input, PDU_HEADER_SIZE);
    uint8_t header[PDU_HEADER_SIZE] = {0};

    memcpy(header, start.bytes, start.size);

    struct input data = take(input, pdu_data_length(header));
    put32(header + PDU_AHS_WORDS, data.size);
    return memcpy(wire_send(wire, 0, 0, data.bytes, data.size), header,
                  sizeof header);
}

/* ---- Time and chance: the linker puts these in place of the real ones ---- */

static uint64_t now_ms;

__typeof__(clock_gettime) __wrap_clock_gettime;
__typeof__(timerfd_create) __wrap_timerfd_create;
__typeof__(timerfd_settime) __wrap_timerfd_settime;
__typeof__(gcry_create_nonce) __wrap_gcry_create_nonce;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){now_ms / 1000, now_ms % 1000 * 1000000};
    return 0;
}

/* Always ready, so the loop looks at its timers in every turn. */
int __wrap_timerfd_create(int clock, int flags)
{
    return eventfd(1, 0);
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *when,
                           struct itimerspec *before)
{
    return 0;
}

/* So that a seed can answer a CHAP challenge. */
void __wrap_gcry_create_nonce(void *buffer, size_t length)
{
    memset(buffer, 0, length);
}

/* ---- The loop ---- */

static void end_turn(struct watch *watch, uint32_t events)
{
    loop_stop();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static struct watch always = {.ready = end_turn};

    gcry_check_version(NULL);
    loop_init();
    watch_open(&always, eventfd(1, 0), EPOLLIN);
    return 0;
}

void turn(void)
{
    loop_run();
}

void pass_time(uint64_t milliseconds)
{
    now_ms += milliseconds;
    turn();
}

static unsigned arrivals;

void settle(const struct wire *wire)
{
    for (int quiet = 0; quiet < QUIET_TURNS; quiet++) {
        unsigned arrivals_before = arrivals;
        size_t missing = wire->missing;

        turn();
        if (arrivals != arrivals_before || wire->missing != missing)
            quiet = 0;
    }
}

int peer_place(struct wire *wire, const uint8_t *header, uint8_t **data,
               struct storm_error *error)
{
    arrivals++;
    return 0;
}

void peer_ended(struct wire *wire, const struct storm_error *why)
{
    REQUIRE(why->code != EBADMSG && why->code != EPROTO);
    wire_close(wire);
}
