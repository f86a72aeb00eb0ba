/* storm-relay: the process, its signals and its exit status. */
#include <gcrypt.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sysexits.h>
#include <unistd.h>

#include "core/blame.h"
#include "core/describe.h"
#include "core/error.h"
#include "core/event.h"
#include "daemon/control.h"
#include "daemon/options.h"

#define EXIT_USAGE 2
#define STOP_GRACE_MS 10000

static struct config config;
static struct relay relay;

static int conclude(const struct storm_error *outcome)
{
    events_flush();
    control_close();
    if (!outcome->code)
        return EXIT_SUCCESS;
    if (is_temporary(outcome) && relay.copy.checkpoint)
        log_line("%s; go on with --resume-at %" PRIu64, outcome->message,
                 relay.copy.checkpoint);
    else
        log_line("%s", outcome->message);
    return is_temporary(outcome) ? EX_TEMPFAIL : EXIT_FAILURE;
}

/* Leaving without a clean-up is as safe as being killed. */
static _Noreturn void leave(int code, const char *why)
{
    struct storm_error outcome;

    storm_fail(&outcome, code, "%s", why);
    _exit(conclude(&outcome));
}

static void grace_expired(struct timer *timer)
{
    leave(ETIMEDOUT, "stopped before storage answered the last requests");
}

static void signalled(struct watch *watch, uint32_t events)
{
    static struct timer grace = {.expired = grace_expired};
    struct signalfd_siginfo signal;

    if (read(watch->fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        events_reopen();
    } else if (relay.state == RELAY_SERVING) {
        timer_start(&grace, STOP_GRACE_MS);
        relay_stop(&relay);
    } else if (relay.state != RELAY_STOPPING) {
        leave(config.action == ACTION_SERVE && !config.dry_run ? 0 : EAGAIN,
              "interrupted; run the command again");
    } else if (!grace.running) {
        timer_start(&grace, STOP_GRACE_MS);
    }
}

static int watch_signals(struct storm_error *error)
{
    static struct watch signals = {.ready = signalled};
    sigset_t set;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* If inherited as ignored, waitpid would fail. */
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);

    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot watch for signals");
    watch_open(&signals, fd, EPOLLIN);
    return 0;
}

static void prepare_process(void)
{
    /* A core file would hold keys and plaintext. Unlike 0, a limit of 1
     * also stops the kernel from piping one to a crash handler. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});
    /* Reuse buffers: fresh pages for each request cost more than the cipher. */
    mallopt(M_MMAP_THRESHOLD, 2 * LUN_MAX_TRANSFER);
    mallopt(M_TRIM_THRESHOLD, 2 * SESSION_BUDGET);

    gcry_check_version(NULL);
    gcry_control(GCRYCTL_DISABLE_SECMEM, 0);
    gcry_control(GCRYCTL_INITIALIZATION_FINISHED, 0);
    blame_crashes();
    loop_init();
}

int main(int argc, char **argv)
{
    struct storm_error error;

    if (options_parse(&config, argc, argv, &error) < 0) {
        log_line("%s", error.message);
        return EXIT_USAGE;
    }
    prepare_process();
    if (config.describe)
        return describe_plugin(config.describe, relay_builtins, &error) < 0
                   ? conclude(&error)
                   : EXIT_SUCCESS;
    if (relay_init(&relay, &config, &error) < 0 ||
        events_open(config.events, &error) < 0 || watch_signals(&error) < 0 ||
        (config.control && control_open(&relay, config.control, &error) < 0))
        return conclude(&error);

    if (!config.await_start)
        relay_start(&relay);
    loop_run();
    relay_destroy(&relay);
    return conclude(&relay.outcome);
}
