/* storm-guard stands in a chain's egress gateway, between the last box and
 * the storage network. It starts with no leg open. */
#include <fcntl.h>
#include <getopt.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "control.h"
#include "leg.h"

static const char usage[] =
    "usage: storm-guard [--user NAME] [--while PATH] [--detach]\n"
    "\n"
    "Lets a middle-box reach its own iSCSI volumes, and no others. The\n"
    "steering agent starts it, and tells it which those are.\n"
    "\n"
    "  --user NAME   become this user once the control socket is open\n"
    "  --while PATH  end when PATH, the namespace's name, is removed\n"
    "  --detach      go into the background once ready\n";

static const char *user, *namespace_path;
static bool detaching;

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"user", required_argument, NULL, 'u'},
        {"while", required_argument, NULL, 'w'},
        {"detach", no_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    int option;

    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
        if (option == 'u')
            user = optarg;
        else if (option == 'w')
            namespace_path = optarg;
        else if (option == 'd')
            detaching = true;
        else
            break;
    }
    if (option != -1 || optind < argc) {
        fputs(usage, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? 0 : 2);
    }
}

/* Returns in a child. The parent ends when that is ready, or has failed. */
static int detach(struct storm_error *error)
{
    int ends[2];
    pid_t child;

    if (pipe(ends) < 0 || (child = fork()) < 0)
        return fail_errno(error, "cannot fork");
    if (child > 0) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) == 1 ? 0 : 1);
    }
    close(ends[0]);
    setsid();
    return ends[1];
}

static int tell_parent(int parent, struct storm_error *error)
{
    int null = open("/dev/null", O_RDWR);

    if (null < 0 || chdir("/") < 0 || write(parent, "", 1) < 0)
        return fail_errno(error, "cannot detach");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    close(parent);
    return 0;
}

static int drop_privileges(struct storm_error *error)
{
    const struct passwd *entry = getpwnam(user);

    if (!entry || entry->pw_uid == 0)
        return storm_fail(error, EINVAL, "there is no unprivileged user %s",
                          user);
    if (setgroups(0, NULL) < 0 || setgid(entry->pw_gid) < 0 ||
        setuid(entry->pw_uid) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot become %s", user);
    return 0;
}

/* Nobody could find a guard whose namespace has lost its name. It follows the
 * name by a descriptor, as its user may be unable to search the directory. */
static struct {
    int fd;
    char path[PATH_MAX];
    struct timer check;
} name;

static void read_name(char path[PATH_MAX])
{
    char link[32];
    ssize_t length;

    snprintf(link, sizeof link, "/proc/self/fd/%d", name.fd);
    length = readlink(link, path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
}

static void check_name(struct timer *timer)
{
    char path[PATH_MAX];

    read_name(path);
    if (strcmp(path, name.path))
        loop_stop();
    timer_start(timer, 1000);
}

static int follow_name(struct storm_error *error)
{
    if ((name.fd = open(namespace_path, O_PATH)) < 0)
        return fail_errno(error, "cannot open %s", namespace_path);
    read_name(name.path);
    name.check.expired = check_name;
    timer_start(&name.check, 1000);
    return 0;
}

static void stop(struct watch *watch, uint32_t events)
{
    loop_stop();
}

static int start(struct storm_error *error)
{
    static struct watch signals = {.ready = stop};
    int parent = detaching ? detach(error) : 0;
    struct rlimit files;
    sigset_t ending;

    if (parent < 0)
        return parent;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    loop_init();
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_SETMASK, &ending, NULL);
    watch_open(&signals, signalfd(-1, &ending, SFD_CLOEXEC), EPOLLIN);

    if ((namespace_path && follow_name(error) < 0) || control_open(error) < 0 ||
        (user && drop_privileges(error) < 0))
        return -error->code;
    return detaching ? tell_parent(parent, error) : 0;
}

int main(int argc, char **argv)
{
    struct storm_error error;

    parse_options(argc, argv);
    if (start(&error) < 0) {
        fprintf(stderr, "storm-guard: %s\n", error.message);
        return 1;
    }
    loop_run();
    return 0;
}
