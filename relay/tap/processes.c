#include "processes.h"

#include "state.h"
#include "util.h"

#define MAX_ANCESTORS 256
#define MAX_CHILDREN 1024
#define ECHOES_OF_A_COPY 8

static const struct texts known_copiers = {{"cp", "dd"}, 2};
static const struct texts names_of_gpg = {{"gpg", "gpg1", "gpg2"}, 3};

struct identity {
    char name[PROGRAM_NAME_ROOM];
    uint64_t pid, parent;
    uint64_t life; /* Unlike its number, no later process has this. */
};

static struct identity identify(const struct kernel *kernel, uint64_t task)
{
    uint64_t leader = kernel_get(kernel, task, TASK_LEADER), start;
    struct identity identity = {0};

    KERNEL_GATHER(kernel, leader, {TASK_PID, &identity.pid},
                  {TASK_PARENT, &identity.parent}, {TASK_START, &start});
    kernel_read(kernel_address(kernel, leader, TASK_NAME), identity.name,
                sizeof identity.name - 1);
    identity.life = hash_pair(identity.pid, start);
    return identity;
}

static uint64_t *member_slot(struct tap *tap, const struct identity *identity)
{
    return &tap->records.processes.members[identity->pid % PROCESS_SLOTS];
}

static bool is_limited(const struct options *options)
{
    return options->roots.count > 0 || options->root_pid != 0;
}

static bool is_in_tree(struct tap *tap, struct identity identity)
{
    for (int i = 0; i < MAX_ANCESTORS && identity.pid != 0; i++) {
        if (identity.pid == tap->options.root_pid ||
            texts_name_program(&tap->options.roots, identity.name) ||
            *member_slot(tap, &identity) == identity.life)
            return true;
        identity = identify(&tap->kernel, identity.parent);
    }
    return false;
}

static bool asks_gpg_to_encrypt(const char *argument)
{
    if (argument[0] != '-')
        return false;
    if (argument[1] == '-')
        return !strcmp(argument, "--encrypt") ||
               !strcmp(argument, "--encrypt-files") ||
               !strcmp(argument, "--symmetric");
    /* Letters may be joined, up to one that takes a value. */
    return strcspn(argument, "ce") < strcspn(argument, "fFNorRuz");
}

/* It also decrypts and signs, and neither makes unique content. */
static bool is_gpg_encrypting(const struct kernel *kernel, uint64_t task)
{
    char arguments[4096] = "";
    uint64_t start, end;

    KERNEL_GATHER(kernel, kernel_get(kernel, task, TASK_MEMORY),
                  {MEMORY_ARGUMENTS, &start}, {MEMORY_ARGUMENTS_END, &end});
    size_t length = MIN(end - start, sizeof arguments - 1);
    if (!user_read(start, arguments, length))
        return false;
    for (size_t at = 0; at < length && strcmp(&arguments[at], "--");
         at += strlen(&arguments[at]) + 1)
        if (asks_gpg_to_encrypt(&arguments[at]))
            return true;
    return false;
}

struct process *processes_find(struct tap *tap, uint64_t task)
{
    const struct options *options = &tap->options;
    uint64_t pid, leader, execs;

    KERNEL_GATHER(&tap->kernel, task, {TASK_PID, &pid}, {TASK_LEADER, &leader},
                  {TASK_EXECS, &execs});
    uint64_t key = hash_add(hash_pair(pid, leader), execs);
    struct process *process =
        &tap->records.processes.known[pid % PROCESS_SLOTS];
    if (process->key == key)
        return process;

    struct identity identity = identify(&tap->kernel, task);
    const char *name = identity.name;
    *process = (struct process){
        .key = key,
        .is_watched = !is_limited(options) || is_in_tree(tap, identity),
        .is_copier = texts_name_program(&known_copiers, name) ||
                     texts_name_program(&options->copiers, name),
        .is_encrypter = texts_name_program(&options->encrypters, name) ||
                        (texts_name_program(&names_of_gpg, name) &&
                         is_gpg_encrypting(&tap->kernel, task)),
    };
    return process;
}

bool process_is_copying(const struct process *process)
{
    return process->is_copier || process->echoes >= ECHOES_OF_A_COPY;
}

void processes_before_exec(struct tap *tap, uint64_t task)
{
    if (!is_limited(&tap->options))
        return;
    struct identity identity = identify(&tap->kernel, task);
    if (texts_name_program(&tap->options.roots, identity.name))
        *member_slot(tap, &identity) = identity.life;
}

/* Its children are about to get another parent. */
void processes_before_exit(struct tap *tap, uint64_t task)
{
    const struct kernel *kernel = &tap->kernel;

    if (!is_limited(&tap->options) || !processes_find(tap, task)->is_watched)
        return;
    uint64_t head = kernel_address(kernel, task, TASK_CHILDREN);
    uint64_t link = kernel_word(head);
    for (int i = 0; i < MAX_CHILDREN && link && link != head; i++) {
        struct identity child =
            identify(kernel, link - kernel->fields[TASK_SIBLING].offset);
        *member_slot(tap, &child) = child.life;
        link = kernel_word(link);
    }
}
