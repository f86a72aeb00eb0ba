/* Which files and processes the tap watches, and what it makes of their names.
 */
#include <fcntl.h>

#include "rig.h"

#define FD 3
#define TEXT(text) to_user(text, strlen(text) + 1)

static uint64_t file_in(uint64_t directory, const char *name)
{
    return new_file(new_entry(directory, name), FD, O_WRONLY);
}

/* The class that a task's write gets. */
static int try_write(uint64_t task, uint64_t file)
{
    run_task(task);
    write_some(file, FD, 0, 100);
    settle();
    return class_told(TAP_WRITING, page_content(file, 0));
}

static void test_options(void)
{
    static const char *const wrong[][2] = {
        {"colour=red", "the options are"},
        {"socket=/other", "once"},
        {"path=srv", "plain path"},
        {"path=/srv/../x", "plain path"},
        {"volume=/srv/.", "plain path"},
        {"process=/bin/sh", "directory"},
        {"copier=", "program's name"},
        {"pid=0", "number"},
        {"pid=12x", "number"},
        {"pid=-1", "number"},
        {"path", "the options are"},
    };
    char *words[20] = {"socket=/nowhere"}, long_path[200] = "socket=";

    for (size_t i = 0; i < COUNT(wrong); i++) {
        words[1] = (char *)wrong[i][0];
        CHECK(!tap_new(2, words) && strstr(guest_said, wrong[i][0]));
        CHECK(strstr(guest_said, wrong[i][1]));
    }
    for (size_t i = 1; i < COUNT(words); i++)
        words[i] = "path=/";
    CHECK(!tap_new(18, words) && strstr(guest_said, "16 times"));
    CHECK(!tap_new(0, words) && strstr(guest_said, "socket=PATH"));
    memset(long_path + 7, 'x', 108);
    CHECK(!tap_new(1, (char *[]){long_path}) && strstr(guest_said, "107"));
}

static void test_prefixes(void)
{
    RIG_START("path=/mnt/in/", "path=/mnt/.one", "volume=/mnt");
    uint64_t in = new_entry(mount_root, "in");

    CHECK(try_write(first_task, file_in(in, "x")) == 4);
    CHECK_TEXT(heard.path, "/in/x");
    CHECK(try_write(first_task, file_in(mount_root, ".one")) == 4);
    uint64_t inn = new_entry(mount_root, "inn"), file = file_in(inn, "x");
    CHECK(try_write(first_task, file) == UNHEARD);

    ENTER(tap, CALL_RENAME, TEXT("inn"), TEXT("in/inn"));
    set(inn, ENTRY_PARENT, in);
    leave_call(tap, 0);
    CHECK(try_write(first_task, file) == 4);
    CHECK_TEXT(heard.path, "/in/inn/x");
    CHECK(heard.is_partial);
    rig_stop();

    RIG_START("volume=/mnt");
    CHECK(try_write(first_task, file_in(mount_root, "x")) == 4);
    CHECK(!heard.is_partial);
    rig_stop();
}

static void test_only_regular_files_on_disks(void)
{
    RIG_START();
    uint64_t file = file_in(mount_root, "pipe");

    set(inode_of(file), INODE_MODE, 0010000);
    CHECK(try_write(first_task, file) == UNHEARD);
    file = file_in(mount_root, "in-memory");
    set(inode_of(file), INODE_SUPER, new_object());
    CHECK(try_write(first_task, file) == UNHEARD && heard.messages == 0);
    rig_stop();
}

static void test_a_path_that_is_too_long_is_left_out(void)
{
    RIG_START();
    uint64_t directory = mount_root;
    char name[256] = "";

    memset(name, 'n', 255);
    for (int depth = 0; depth < 15; depth++)
        directory = new_entry(directory, name);
    CHECK(try_write(first_task, file_in(directory, name + 1)) == 4);
    CHECK(strlen(heard.path) == TAP_MAX_PATH);
    CHECK(try_write(first_task, file_in(directory, name)) == 4);
    CHECK_TEXT(heard.path, "");
    rig_stop();
}

static void test_a_process_tree(void)
{
    RIG_START("process=a-very-long-program-name");
    uint64_t file = file_in(mount_root, "x");
    uint64_t root = new_task(first_task, "a-very-long-program-name");
    uint64_t child = new_task(root, "sh"), daemon = new_task(child, "daemon");

    CHECK(try_write(first_task, file) == UNHEARD);
    CHECK(try_write(new_task(child, "grandchild"), file) == 4);

    run_task(root);
    ENTER(tap, CALL_EXECVE, 0);
    strcpy(guest_memory(address_of(root, TASK_NAME)), "renamed");
    set(root, TASK_EXECS, 1);
    leave_call(tap, 0);
    CHECK(try_write(root, file) == 4);

    run_task(child);
    ENTER(tap, CALL_EXIT_GROUP, 0);
    set(daemon, TASK_PARENT, first_task);
    CHECK(try_write(new_task(daemon, "worker"), file) == 4);

    uint64_t stranger = new_task(first_task, "stranger");
    set(stranger, TASK_PID, get(daemon, TASK_PID));
    set(stranger, TASK_START, 1);
    CHECK(try_write(stranger, file) == UNHEARD);
    rig_stop();

    RIG_START("pid=4000");
    file = file_in(mount_root, "x");
    set(root = new_task(first_task, "sh"), TASK_PID, 4000);
    CHECK(try_write(new_task(root, "child"), file) == 4);
    CHECK(try_write(first_task, file) == UNHEARD && heard.is_partial);
    rig_stop();
}

static void test_encrypting(void)
{
    static const char *const unique[] = {
        "gpg -c x",
        "gpg2 --batch -ser me x",
        "gpg --symmetric",
        "gpg -o y --encrypt x",
        "age",
    };
    static const char *const others[] = {
        "gpg -d x.enc", "gpg -oclear -d x", "gpg --encrypt-to me -s x",
        "gpg -- -c",    "gpgv -c",
    };
    RIG_START("encrypter=age");
    uint64_t file = file_in(mount_root, "x");

    for (size_t i = 0; i < COUNT(unique); i++)
        CHECK(try_write(new_task(first_task, unique[i]), file) == 32);
    for (size_t i = 0; i < COUNT(others); i++)
        CHECK(try_write(new_task(first_task, others[i]), file) == 4);
    rig_stop();
}

static void test_copiers(void)
{
    static const char *const programs[] = {"cat", "cp", "dd", "rsync"};

    RIG_START("copier=rsync");
    file_in(mount_root, "x");
    for (size_t i = 0; i < COUNT(programs); i++) {
        uint64_t task = new_task(first_task, programs[i]);
        run_task(task);
        ENTER(tap, CALL_PREAD, FD, USER_START, 1);
        set(task, TASK_BYTES_READ, 4096);
        leave_call(tap, 1);
        settle();
        CHECK(heard.copying == i);
    }
    rig_stop();
}

/* ---- Deletions ---- */

struct written {
    uint64_t inode, id;
};

static struct written written(uint64_t directory, const char *name)
{
    uint64_t file = file_in(directory, name);

    forget();
    try_write(first_task, file);
    return (struct written){inode_of(file), heard.ranges[0].file};
}

/* The file that the call is reported to have deleted or cut, or 0. */
static uint64_t victim_of(uint32_t number, const uint64_t arguments[6])
{
    forget();
    enter_call(tap, number, arguments);
    leave_call(tap, 0);
    settle();
    CHECK(heard.range_count <= 1);
    CHECK(count_ranges(number == CALL_TRUNCATE || number == CALL_FTRUNCATE
                           ? TAP_CUT
                           : TAP_DELETED) == heard.range_count);
    return heard.range_count ? heard.ranges[0].file : 0;
}

#define VICTIM_OF(number, ...) victim_of(number, (uint64_t[6]){__VA_ARGS__})

static void test_deletions(void)
{
    RIG_START();
    uint64_t a = new_entry(mount_root, "a"), b = new_entry(mount_root, "b");
    struct written first = written(a, "x"), second = written(b, "x");

    CHECK(first.id != second.id);
    CHECK(VICTIM_OF(CALL_FTRUNCATE, FD, 7) == second.id);
    CHECK(VICTIM_OF(CALL_TRUNCATE, TEXT("a/x"), 5) == first.id);
    CHECK(heard.ranges[0].offset == 5);
    CHECK(VICTIM_OF(CALL_UNLINK, TEXT("c/x")) == 0);
    memset(guest_memory(first.inode), 0, 512); /* It has been evicted. */
    CHECK(VICTIM_OF(CALL_UNLINK, TEXT("/mnt/b/.././/a/x")) == first.id);
    set(second.inode, INODE_LINKS, 0);
    CHECK(VICTIM_OF(CALL_UNLINKAT, AT_FDCWD, TEXT("symlink/x")) == second.id);

    /* As mail is delivered. */
    first = written(a, "tmp");
    CHECK(VICTIM_OF(CALL_LINK, TEXT("a/tmp"), TEXT("b/new")) == 0);
    CHECK(VICTIM_OF(CALL_UNLINK, TEXT("a/tmp")) == 0);
    CHECK(VICTIM_OF(CALL_RENAME, TEXT("b/new"), TEXT("b/read")) == 0);
    set(first.inode, INODE_LINKS, 0);
    new_file(b, FD + 1, O_RDONLY);
    CHECK(VICTIM_OF(CALL_UNLINKAT, FD + 1, TEXT("read")) == first.id);

    first = written(a, "one"), second = written(a, "two");
    CHECK(VICTIM_OF(CALL_RENAME, TEXT("a/one"), TEXT("a/one")) == 0);
    CHECK(VICTIM_OF(CALL_RENAMEAT2, AT_FDCWD, TEXT("a/one"), AT_FDCWD,
                    TEXT("a/two"), RENAME_EXCHANGE) == 0);
    CHECK(VICTIM_OF(CALL_RENAME, TEXT("a/one"), TEXT("a/two")) == first.id);
    CHECK(VICTIM_OF(CALL_UNLINK, TEXT("a/one")) == 0);
    CHECK(VICTIM_OF(CALL_UNLINK, TEXT("a/two")) == second.id);
    rig_stop();
}

int main(void)
{
    test_options();
    test_prefixes();
    test_only_regular_files_on_disks();
    test_a_path_that_is_too_long_is_left_out();
    test_a_process_tree();
    test_encrypting();
    test_copiers();
    test_deletions();
    return 0;
}
