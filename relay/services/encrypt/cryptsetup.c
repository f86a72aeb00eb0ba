#include "cryptsetup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_SIZE 4096
#define STATUS_WRONG_PASSPHRASE 2
#define STATUS_OUT_OF_MEMORY 3
#define STATUS_NOT_INSTALLED 127

/* The child's descriptors, in order. */
enum {
    CHILD_PASSPHRASE,
    CHILD_OUTPUT,
    CHILD_ERRORS,
    CHILD_IMAGE,
    CHILD_VOLUME_KEY,
    CHILD_FILES,
};

#define PASSPHRASE_PATH "/proc/self/fd/0"
#define IMAGE_PATH "/proc/self/fd/3"
#define VOLUME_KEY_PATH "/proc/self/fd/4"
#define KEY_FILE "--key-file=-"

/* env looks in sbin too, which an ordinary user's PATH may lack. */
#define COMMAND(...)                                                           \
    (const char *const[])                                                      \
    {                                                                          \
        "env", "-S", "LC_ALL=C PATH=${PATH}:/usr/sbin:/sbin cryptsetup",       \
            "--batch-mode", "--disable-locks", __VA_ARGS__, NULL               \
    }

/* An argument that is made on the spot. */
struct word {
    char text[48];
};

static struct word numbered(const char *start, uint64_t number)
{
    struct word word;

    snprintf(word.text, sizeof word.text, "%s%" PRIu64, start, number);
    return word;
}

static const char *kdf_name(struct kdf kdf)
{
    return kdf.argon2_memory ? "--pbkdf=argon2id" : "--pbkdf=pbkdf2";
}

static struct word kdf_cost(struct kdf kdf)
{
    if (kdf.argon2_memory)
        return numbered("--pbkdf-memory=", kdf.argon2_memory >> 10);
    return kdf.is_cheap ? numbered("--pbkdf-force-iterations=", 1000)
                        : numbered("--iter-time=", 2000);
}

static int cannot_run(struct storm_error *error, int code)
{
    return storm_fail(error, code == EAGAIN ? ENOMEM : code,
                      "cannot run cryptsetup: %s", strerror(code));
}

/* Its number is clear of the child's, so that no dup2 overwrites another. */
static int memory_file(const void *bytes, size_t length)
{
    int low = memfd_create("cryptsetup", MFD_CLOEXEC);
    int fd = low < 0 || (length && pwrite(low, bytes, length, 0) < 0)
                 ? -1
                 : fcntl(low, F_DUPFD_CLOEXEC, CHILD_FILES);

    if (low >= 0)
        close(low);
    return fd;
}

int image_open(struct image *image, size_t size, struct storm_error *error)
{
    *image = (struct image){memory_file(NULL, 0), MAP_FAILED, size};
    if (image->fd >= 0 && ftruncate(image->fd, size) == 0)
        image->bytes =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, image->fd, 0);
    if (image->bytes != MAP_FAILED)
        return 0;
    cannot_run(error, errno);
    close(image->fd);
    return -error->code;
}

int image_extend(const struct image *image, uint64_t size,
                 struct storm_error *error)
{
    if (size > image->size && ftruncate(image->fd, size) < 0)
        return cannot_run(error, errno);
    return 0;
}

void image_close(struct image *image)
{
    munmap(image->bytes, image->size);
    close(image->fd);
}

/* Returns the wait status, or a negative errno. */
static int spawn(const char *const *command, const int files[CHILD_FILES])
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    int status = 0;
    pid_t child;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < CHILD_FILES; i++)
        posix_spawn_file_actions_adddup2(&actions, files[i], i);

    int code = posix_spawn(&child, "/usr/bin/env", &actions, &attributes,
                           (char **)command, environ);
    if (!code && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        code = errno;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code ? -code : status;
}

static char *read_back(int fd, char text[OUTPUT_SIZE])
{
    ssize_t count = pread(fd, text, OUTPUT_SIZE - 1, 0);
    size_t length = count < 0 ? 0 : count;

    storm_trim_text(text, &length);
    text[length] = '\0';
    return text;
}

static int explain(int status, int errors, struct storm_error *error)
{
    char text[OUTPUT_SIZE];

    if (status < 0)
        return cannot_run(error, -status);
    if (WIFSIGNALED(status))
        return storm_fail(error, ENOMEM,
                          "cryptsetup was killed (%s); the key slot may need "
                          "more memory than there is",
                          strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == STATUS_NOT_INSTALLED)
        return storm_fail(error, ENOENT,
                          "the cryptsetup program is not installed (Debian "
                          "has it in cryptsetup-bin)");
    if (WEXITSTATUS(status) == STATUS_WRONG_PASSPHRASE)
        return storm_fail(error, EKEYREJECTED, "wrong key");
    if (WEXITSTATUS(status) == STATUS_OUT_OF_MEMORY)
        return storm_fail(error, ENOMEM,
                          "the key slot needs more memory than cryptsetup may "
                          "take");
    read_back(errors, text);
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    return storm_fail(error, EBADMSG, "cryptsetup refuses the LUKS header: %s",
                      text);
}

static int run(const char *const *command, const struct image *image,
               struct passphrase passphrase, const struct volume_key *key,
               char output[OUTPUT_SIZE], struct storm_error *error)
{
    int files[CHILD_FILES] = {
        [CHILD_PASSPHRASE] = memory_file(passphrase.bytes, passphrase.length),
        [CHILD_OUTPUT] = memory_file(NULL, 0),
        [CHILD_ERRORS] = memory_file(NULL, 0),
        [CHILD_IMAGE] = image->fd,
        [CHILD_VOLUME_KEY] =
            key ? memory_file(key->bytes, key->length) : memory_file(NULL, 0),
    };
    int err = 0;

    for (int i = 0; i < CHILD_FILES; i++)
        if (files[i] < 0)
            err = cannot_run(error, errno);

    int status = err ? 0 : spawn(command, files);
    if (status != 0)
        err = explain(status, files[CHILD_ERRORS], error);
    if (output)
        read_back(files[CHILD_OUTPUT], output);
    for (int i = 0; i < CHILD_FILES; i++)
        if (i != CHILD_IMAGE)
            close(files[i]);
    return err;
}

int cryptsetup_format(const struct image *image, struct passphrase passphrase,
                      struct kdf kdf, const char *sector_size,
                      struct storm_error *error)
{
    struct word cost = kdf_cost(kdf);

    /* The offset is LUKS_HEADER_SIZE, in units of 512 bytes. */
    return run(COMMAND("luksFormat", IMAGE_PATH, "--type=luks2",
                       "--cipher=aes-xts-plain64", "--key-size=512",
                       "--offset=32768", "--sector-size", sector_size,
                       kdf_name(kdf), cost.text, KEY_FILE),
               image, passphrase, NULL, NULL, error);
}

int cryptsetup_add_slot(const struct image *image, const struct volume_key *key,
                        struct passphrase added, struct kdf kdf,
                        struct storm_error *error)
{
    struct word cost = kdf_cost(kdf);
    struct word bits = numbered("--key-size=", 8 * key->length);

    return run(COMMAND("luksAddKey", IMAGE_PATH, PASSPHRASE_PATH,
                       "--master-key-file", VOLUME_KEY_PATH, bits.text,
                       kdf_name(kdf), cost.text),
               image, added, key, NULL, error);
}

int cryptsetup_remove_slot(const struct image *image, unsigned slot,
                           struct storm_error *error)
{
    struct word number = numbered("", slot);

    /* In batch mode, and with nothing to read, it asks for no passphrase. */
    return run(COMMAND("luksKillSlot", IMAGE_PATH, number.text), image,
               (struct passphrase){0}, NULL, NULL, error);
}

int cryptsetup_add_token(const struct image *image, char *json,
                         struct storm_error *error)
{
    return run(COMMAND("token", "import", IMAGE_PATH, "--json-file=-"), image,
               (struct passphrase){json, strlen(json)}, NULL, NULL, error);
}

/* The key is printed last, as hex bytes with spaces between them. */
static int parse_key(const char *output, struct volume_key *key,
                     struct storm_error *error)
{
    const char *at = strstr(output, "\nMK dump:");
    int used;

    key->length = 0;
    for (at = at ? strchr(at, ':') + 1 : "";
         key->length < VOLUME_KEY_MAX &&
         sscanf(at, " %2hhx %n", &key->bytes[key->length], &used) == 1;
         at += used)
        key->length++;
    if (key->length == 0 || *at)
        return storm_fail(error, ENOTSUP,
                          "cryptsetup gave no volume key that AES can use");
    return 0;
}

int cryptsetup_unlock(const struct image *image, struct passphrase passphrase,
                      struct volume_key *key, struct storm_error *error)
{
    char output[OUTPUT_SIZE];
    int err =
        run(COMMAND("luksDump", IMAGE_PATH, "--dump-master-key", KEY_FILE),
            image, passphrase, NULL, output, error);

    if (!err)
        err = parse_key(output, key, error);
    explicit_bzero(output, sizeof output);
    return err;
}
