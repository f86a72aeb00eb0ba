#include "guest.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "guest/code.h"
#include "machine.h"

#define IMAGE_START (HOOK_ADDRESS & ~UINT64_C(0xfff))
#define BTF_AT 0x3ff8 /* Its header lies across two pages. */
#define RECORDS_START UINT64_C(0xffffea0040000000)
#define RECORD_SIZE 64
#define OBJECT_SIZE 1024
#define OBJECTS_SIZE (1 << 20)
#define FRAMES 4096
#define CURRENT_TASK 0x40
#define UPTODATE_BIT 3
#define DIRTY_BIT 4
#define DESCRIPTORS 16

uint64_t guest_clock = SECOND, guest_reads, mount_root;
char guest_said[512];
bool user_page_is_absent[USER_SIZE / 4096];

static _Alignas(8) uint8_t image[0x10000], user[USER_SIZE],
    records[FRAMES * RECORD_SIZE], ram[FRAMES * 4096];
static uint64_t direct_map = 0xffff888000000000, registers[MACHINE_REGISTERS];
static size_t objects_used, frames_used, user_used, btf_size;
static uint64_t running, files, places, mount, super, last_number;
static struct wound {
    uint64_t address, value;
} wounds[6];
static size_t wounds_made;

/* ---- machine.h ---- */

void *guest_memory(uint64_t address)
{
    if (address - IMAGE_START < sizeof image)
        return &image[address - IMAGE_START];
    if (address - RECORDS_START < sizeof records)
        return &records[address - RECORDS_START];
    if (address - direct_map < sizeof ram)
        return &ram[address - direct_map];
    if (address - USER_START < sizeof user)
        return &user[address - USER_START];
    return NULL;
}

bool machine_read(uint64_t address, void *data, size_t length)
{
    guest_reads++;
    for (size_t done = 0, step; done < length; done += step) {
        uint64_t at = address + done;

        step = MIN(length - done, 4096 - at % 4096);
        if (!guest_memory(at) ||
            (at - USER_START < USER_SIZE &&
             user_page_is_absent[(at - USER_START) / 4096]))
            return false;
        memcpy((char *)data + done, guest_memory(at), step);
    }
    return true;
}

uint64_t machine_register(enum machine_register name)
{
    return registers[name];
}

uint64_t machine_now(void)
{
    return guest_clock;
}

void machine_say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(guest_said, sizeof guest_said, format, arguments);
    va_end(arguments);
}

/* ---- The layout, and its description ---- */

static struct {
    const char *structure, *path;
    uint32_t offset;
} layout[FIELD_COUNT] = {
#define LAID_OUT(name, structure, path) {structure, path, 0},
    NEEDED_FIELDS(LAID_OUT) OPTIONAL_FIELDS(LAID_OUT)};

static uint32_t words[4096], word_count, type_count, names_size;
static char names[8192];

static uint32_t name_of(const char *text, size_t length)
{
    memcpy(&names[names_size], text, length);
    names[names_size + length] = 0;
    names_size += length + 1;
    return names_size - length - 1;
}

#define ADD_TYPE(name, kind, items, ...)                                       \
    add_type((uint32_t[]){name, (kind) << 24 | (items), __VA_ARGS__},          \
             2 + sizeof((uint32_t[]){__VA_ARGS__}) / 4)
#define NAME(text) name_of(text, strlen(text))

static uint32_t add_type(const uint32_t *type, size_t count)
{
    memcpy(&words[word_count], type, 4 * count);
    word_count += count;
    return ++type_count;
}

/* A struct with only this member, behind a typedef and a nameless union. */
static uint32_t describe(uint32_t name, const char *path, uint32_t offset)
{
    size_t length = strcspn(path, ".");
    uint32_t inner = path[length] ? describe(0, path + length + 1, 0) : 1;
    uint32_t alias = ADD_TYPE(NAME("alias_t"), 8, 0, inner);
    uint32_t wrap = ADD_TYPE(0, 5, 1, 8, name_of(path, length), alias, 0);

    return ADD_TYPE(name, 4, 1, RECORD_SIZE, 0, wrap, 8 * offset);
}

static void lay_out(enum field lacking)
{
    word_count = type_count = names_size = 0;
    NAME("");
    ADD_TYPE(NAME("long"), 1, 0, 8, 64);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        uint32_t offset = 8;
        for (enum field other = 0; other < field; other++)
            if (!strcmp(layout[other].structure, layout[field].structure))
                offset += other == NODE_SLOTS ? 512 : 16;
        layout[field].offset = offset;
        if (field != lacking)
            describe(NAME(layout[field].structure), layout[field].path, offset);
    }
    ADD_TYPE(0, 6, 2, 4, NAME("PG_dirty"), DIRTY_BIT, NAME("PG_uptodate"),
             UPTODATE_BIT);
    uint32_t variable = ADD_TYPE(NAME("current_task"), 14, 0, 1, 1);
    ADD_TYPE(NAME(".data..percpu"), 15, 1, 4096, variable, CURRENT_TASK, 8);

    struct btf_header header = {BTF_START, 0, 4 * word_count, 4 * word_count,
                                names_size};
    uint8_t *end = mempcpy(&image[BTF_AT], &header, sizeof header);
    end = mempcpy(mempcpy(end, words, 4 * word_count), names, names_size);
    btf_size = end - &image[BTF_AT];
}

uint8_t *guest_btf(size_t *size)
{
    *size = btf_size;
    return &image[BTF_AT];
}

/* ---- Objects ---- */

static uint64_t *word_at(uint64_t address)
{
    static uint64_t nowhere; /* After damage. */
    return address % 8 == 0 && guest_memory(address) ? guest_memory(address)
                                                     : &nowhere;
}

uint64_t new_object(void)
{
    CHECK(objects_used < OBJECTS_SIZE);
    memset(&ram[objects_used], 0, OBJECT_SIZE);
    objects_used += OBJECT_SIZE;
    return direct_map + objects_used - OBJECT_SIZE;
}

uint64_t new_text(const char *text)
{
    uint64_t address = new_object();

    strcpy(guest_memory(address), text);
    return address;
}

uint64_t address_of(uint64_t object, enum field field)
{
    return object + layout[field].offset;
}

uint64_t get(uint64_t object, enum field field)
{
    return *word_at(address_of(object, field));
}

void set(uint64_t object, enum field field, uint64_t value)
{
    *word_at(address_of(object, field)) = value;
}

uint64_t to_user(const void *data, size_t length)
{
    if (user_used + length > USER_SIZE)
        user_used = 0;
    memcpy(&user[user_used], data, length);
    user_used += length;
    return USER_START + user_used - length;
}

uint64_t guest_any_value(void)
{
    uint64_t object = direct_map + random_below(objects_used) / 1024 * 1024;

    switch (random_below(8)) {
    case 0:
        return object;
    case 1:
        return object + 2;
    case 2:
        return RECORDS_START + random_below(FRAMES) * RECORD_SIZE;
    case 3:
        return USER_START + random_below(USER_SIZE);
    case 4:
        return -random_below(5000);
    case 5:
        return UINT64_C(1) << random_below(64);
    default:
        return random_below(random_below(2) ? 8 : 100000);
    }
}

void guest_damage(void)
{
    uint64_t object = random_below(objects_used / OBJECT_SIZE) * OBJECT_SIZE;
    struct wound *wound = &wounds[wounds_made++ % COUNT(wounds)];

    *word_at(wound->address) = wound->value;
    wound->address = address_of(direct_map + object, random_below(FIELD_COUNT));
    wound->value = *word_at(wound->address);
    *word_at(wound->address) = guest_any_value();
}

/* ---- Files ---- */

uint64_t new_entry(uint64_t parent, const char *name)
{
    uint64_t entry = new_object();

    set(entry, ENTRY_PARENT, parent ? parent : entry);
    set(entry, ENTRY_NAME, new_text(name));
    set(entry, ENTRY_NAME_LENGTH, strlen(name));
    return entry;
}

static uint64_t new_mount(uint64_t parent, uint64_t point)
{
    uint64_t made = new_object();

    set(made, MOUNT_ROOT, new_entry(0, "/"));
    set(made, MOUNT_PARENT, parent ? parent : made);
    set(made, MOUNT_POINT, point);
    return made;
}

/* Past the fields of an open file, the test keeps where its pages are. */
static uint64_t *first_frame(uint64_t file)
{
    return word_at(file + OBJECT_SIZE - 8);
}

uint64_t new_file(uint64_t entry, int descriptor, int flags)
{
    uint64_t file = new_object(), inode = new_object(), mapping = new_object();
    uint64_t root = new_object(), table = get(files, FILES_TABLE);

    set(inode, INODE_MODE, S_IFREG);
    set(inode, INODE_NUMBER, ++last_number);
    set(inode, INODE_LINKS, 1);
    set(inode, INODE_SUPER, super);
    set(root, NODE_SHIFT, 6);
    for (int i = 0; i < FILE_PAGES / 64; i++)
        *word_at(address_of(root, NODE_SLOTS) + 8 * i) = new_object() + 2;
    set(root, NODE_MARKS, UINT64_MAX);
    set(mapping, MAPPING_TREE, root + 2);
    set(file, FILE_INODE, inode);
    set(file, FILE_MAPPING, mapping);
    set(file, FILE_MOUNT, address_of(mount, MOUNT_PUBLIC));
    set(file, FILE_ENTRY, entry);
    set(file, FILE_FLAGS, flags);
    *word_at(get(table, TABLE_SLOTS) + 8 * descriptor) = file;

    if (frames_used == FRAMES) /* The oldest files are no longer in use. */
        frames_used = OBJECTS_SIZE / 4096;
    *first_frame(file) = frames_used;
    memset(&ram[frames_used * 4096], 0, FILE_PAGES * 4096);
    frames_used += FILE_PAGES;
    return file;
}

uint64_t inode_of(uint64_t file)
{
    return get(file, FILE_INODE);
}

uint8_t *page_content(uint64_t file, uint64_t index)
{
    return &ram[(*first_frame(file) + index) * 4096];
}

static uint64_t leaf_of(uint64_t file, uint64_t index)
{
    uint64_t root = get(get(file, FILE_MAPPING), MAPPING_TREE) - 2;
    return *word_at(address_of(root, NODE_SLOTS) + index / 64 * 8) - 2;
}

static uint64_t *slot_of(uint64_t file, uint64_t index)
{
    return word_at(address_of(leaf_of(file, index), NODE_SLOTS) +
                   index % 64 * 8);
}

enum presence page_presence(uint64_t file, uint64_t index)
{
    uint64_t folio = *slot_of(file, index), flags = get(folio, PAGE_FLAGS);

    return !is_kernel_address(folio)   ? ABSENT
           : flags >> DIRTY_BIT & 1    ? DIRTY
           : flags >> UPTODATE_BIT & 1 ? CLEAN
                                       : COMING;
}

void set_page(uint64_t file, uint64_t index, enum presence presence)
{
    uint64_t folio = RECORDS_START + (*first_frame(file) + index) * RECORD_SIZE;
    uint64_t mapping = get(file, FILE_MAPPING), leaf = leaf_of(file, index);
    uint64_t bit = UINT64_C(1) << index % 64;

    set(mapping, MAPPING_PAGES,
        get(mapping, MAPPING_PAGES) + (presence != ABSENT) -
            (page_presence(file, index) != ABSENT));
    set(folio, PAGE_FLAGS,
        (presence >= CLEAN) << UPTODATE_BIT | (presence == DIRTY) << DIRTY_BIT);
    set(leaf, NODE_MARKS,
        (get(leaf, NODE_MARKS) & ~bit) | (presence == DIRTY ? bit : 0));
    /* An evicted page leaves an odd number behind. */
    *slot_of(file, index) = presence == ABSENT ? 0x1235 : folio;
}

void set_folio(uint64_t file, uint64_t index, uint64_t count)
{
    set_page(file, index, CLEAN);
    for (uint64_t i = 1; i < count; i++)
        *slot_of(file, index + i) = index % 64 << 2 | 2;
}

void guest_boot(enum field lacking)
{
    direct_map += UINT64_C(1) << 30;
    objects_used = user_used = 0;
    frames_used = OBJECTS_SIZE / 4096;
    memset(user_page_is_absent, 0, sizeof user_page_is_absent);
    lay_out(lacking);
    registers[MACHINE_GS_BASE] = new_object();

    uint64_t top = new_mount(0, 0), table = new_object(), type = new_object();
    mount = new_mount(top, new_entry(get(top, MOUNT_ROOT), "mnt"));
    mount_root = get(mount, MOUNT_ROOT);
    set(type, TYPE_FLAGS, 1);
    set(super = new_object(), SUPER_TYPE, type);
    set(table, TABLE_SIZE, DESCRIPTORS);
    set(table, TABLE_SLOTS, new_object());
    set(files = new_object(), FILES_TABLE, table);
    set(places = new_object(), PLACES_ROOT_ENTRY, get(top, MOUNT_ROOT));
    set(places, PLACES_ROOT_MOUNT, address_of(top, MOUNT_PUBLIC));
    set(places, PLACES_HERE_ENTRY, mount_root);
    set(places, PLACES_HERE_MOUNT, address_of(mount, MOUNT_PUBLIC));
}

/* ---- Processes ---- */

uint64_t new_task(uint64_t parent, const char *command)
{
    uint64_t task = new_object(), memory = new_object();
    uint64_t start = to_user(command, strlen(command) + 1);
    char *words_of_command = guest_memory(start);

    for (char *space = words_of_command; (space = strchr(space, ' '));)
        *space++ = 0;
    memcpy(guest_memory(address_of(task, TASK_NAME)), command,
           MIN(strcspn(command, " "), 15));
    set(memory, MEMORY_ARGUMENTS, start);
    set(memory, MEMORY_ARGUMENTS_END, start + strlen(command) + 1);
    set(memory, MEMORY_TABLES, direct_map + ++last_number * 4096);
    set(task, TASK_MEMORY, memory);
    set(task, TASK_STACK, new_object());
    set(task, TASK_FILES, files);
    set(task, TASK_PLACES, places);
    set(task, TASK_PID, last_number);
    set(task, TASK_LEADER, task);
    set(task, TASK_PARENT, parent);
    set(task, TASK_CHILDREN, address_of(task, TASK_CHILDREN));
    if (parent) {
        set(task, TASK_SIBLING, get(parent, TASK_CHILDREN));
        set(parent, TASK_CHILDREN, address_of(task, TASK_SIBLING));
    }
    return task;
}

void run_task(uint64_t task)
{
    uint64_t tables = get(get(task, TASK_MEMORY), MEMORY_TABLES);

    running = task;
    *word_at(registers[MACHINE_GS_BASE] + CURRENT_TASK) = task;
    registers[MACHINE_CR3] = tables - direct_map + 5; /* With a tag. */
}

/* The stack is two objects after the task, whatever damage says. */
static uint64_t frame_address(void)
{
    return running + 2 * OBJECT_SIZE + 512;
}

void enter_call(struct tap *tap, uint32_t number, const uint64_t arguments[6])
{
    *(struct frame *)guest_memory(frame_address()) = (struct frame){
        .di = arguments[0],
        .si = arguments[1],
        .dx = arguments[2],
        .r10 = arguments[3],
        .r8 = arguments[4],
        .r9 = arguments[5],
        .number = number,
        .ip = USER_START,
        .cs = FRAME_CS_64,
    };
    registers[MACHINE_RAX] = number;
    registers[MACHINE_R8] = arguments[4];
    registers[MACHINE_RSP] = frame_address() + 8;
    tap_enter(tap, HOOK_ADDRESS);
}

void leave_call(struct tap *tap, int64_t result)
{
    ((struct frame *)guest_memory(frame_address()))->ax = result;
    registers[MACHINE_RSP] = frame_address();
    tap_leave(tap);
}

void leave_to_signal_handler(struct tap *tap)
{
    ((struct frame *)guest_memory(frame_address()))->ip++;
    leave_call(tap, 0);
}

void interrupt_after(struct tap *tap, uint64_t microseconds)
{
    guest_clock += microseconds;
    registers[MACHINE_RSP] = frame_address() - 256;
    tap_leave(tap);
}
