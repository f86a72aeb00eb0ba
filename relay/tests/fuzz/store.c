/* All that the store parses from its members: labels, superblocks, the list of
 * versions, the journal, the map and dedup's index. Here checksums match, so
 * that any damage gets as far as it can.
 *
 * The input's first byte chooses a small store that was not stopped cleanly,
 * and how to open it. The rest is changes to the sectors that describe it. The
 * store may refuse to open or fail requests, but it must come to rest.
 */
#include <isa-l/crc64.h>
#include <string.h>
#include <sys/random.h>

#include "../../services/dedup/index/index.h"
#include "../../services/dedup/sift.h"
#include "core/disk.h"
#include "rig.h"
#include "store/fiber.h"
#include "store/pool/label.h"
#include "store/store.h"

#define SECTOR 512u
#define BLOCK 4096
#define MEMBERS 3
#define MEMBER_SIZE (1 * MIB)
#define SECTORS (MEMBER_SIZE / SECTOR)
#define VOLUME_SIZE (UINT64_C(1) << 30)
#define SNAPSHOTS 40      /* Their list takes a second page. */
#define INDEX_MEMORY 1024 /* It is saved after a few blocks. */
#define MAX_CHANGES 8
#define PATIENCE_MS 600000

struct image {
    unsigned members, parity;
    uint8_t bytes[MEMBERS][MEMBER_SIZE];
    /* The sectors that are neither blank nor data, numbered over all members.
     */
    unsigned targets[MEMBERS * SECTORS], target_count;
};

static struct image images[] = {{.members = 1},
                                {.members = MEMBERS, .parity = 1}};
static struct image *image;
static struct storm_disk disks[MEMBERS];
static uint8_t contents[MEMBERS][MEMBER_SIZE];
static unsigned open_flags;
static uint64_t chance;
static struct sifter sifter; /* For the store with one member. */

/* ---- The linker puts these in place of the real ones ---- */

__typeof__(crc64_jones_norm) __wrap_crc64_jones_norm, __wrap_crc64_jones_refl;
__typeof__(getrandom) __wrap_getrandom;
__typeof__(storm_leg_take) __wrap_storm_leg_take;
__typeof__(storm_leg_state) __wrap_storm_leg_state;
__typeof__(storm_leg_is_same) __wrap_storm_leg_is_same;

/* The last byte is enough to tell blocks of data apart. */
uint64_t __wrap_crc64_jones_norm(uint64_t seed, const uint8_t *data,
                                 uint64_t length)
{
    return (data[length - 1] + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t __wrap_crc64_jones_refl(uint64_t seed, const uint8_t *data,
                                 uint64_t length)
{
    return 1;
}

ssize_t __wrap_getrandom(void *buffer, size_t length, unsigned flags)
{
    for (size_t i = 0; i < length; i++) {
        chance = chance * UINT64_C(6364136223846793005) + 1;
        ((uint8_t *)buffer)[i] = chance >> 56;
    }
    return length;
}

void __wrap_storm_leg_take(struct storm_disk *leg, uint64_t patience_ms,
                           storm_callback_fn *changed, void *context)
{
}

const struct storm_leg_state *
__wrap_storm_leg_state(const struct storm_disk *leg)
{
    static const struct storm_leg_state state = {"", .is_connected = true};

    return &state;
}

bool __wrap_storm_leg_is_same(const struct storm_disk *a,
                              const struct storm_disk *b)
{
    return a == b;
}

/* ---- A store on disks in memory ---- */

static void serve(struct storm_disk *disk, struct storm_io *io)
{
    uint8_t *bytes = contents[disk - disks] + io->offset;

    REQUIRE(io->offset + io->length <= MEMBER_SIZE);
    REQUIRE(io->op == STORM_READ || !open_flags);
    if (io->op == STORM_READ)
        memcpy(io->data, bytes, io->length);
    else if (io->op == STORM_WRITE)
        memcpy(bytes, io->data, io->length);
    storm_io_complete(io, 0);
}

static struct store *new_store(void)
{
    static const char *const names[MEMBERS] = {"a", "b", "c"};
    struct store_config config = {
        .pool = {.timeout_ms = 1000, .patience_ms = 1000},
        .limits = {.cached_nodes = 4, .reserve = 16},
    };

    sifter = (struct sifter){0};
    if (image->members == 1)
        config.sharing = sifter_hooks(&sifter);

    struct store *store = sifter.store = store_new(&config);
    if (image->members == 1)
        sifter.index = index_new(store, INDEX_MEMORY);
    for (unsigned i = 0; i < image->members; i++) {
        disks[i] = (struct storm_disk){
            .geometry = {.size = MEMBER_SIZE, .block_size = SECTOR},
            .submit = serve};
        if (image->members == 1)
            pool_add_disk(store_pool(store), &disks[i]);
        else
            pool_add_leg(store_pool(store), names[i], &disks[i]);
    }
    return store;
}

static void start_index(void)
{
    if (sifter.index && !open_flags)
        index_start(sifter.index);
}

static void end_store(struct store *store)
{
    struct storm_error error;

    pool_give_up(store_pool(store));
    if (sifter.index)
        index_stop(sifter.index);
    store_close(store, &error);
    if (sifter.index)
        index_free(sifter.index);
    store_free(store);
}

static void answered(void *errands, struct storm_io *io, int err)
{
    storm_io_free(io);
    errand_done(errands, err);
}

/* At the volume's start and at its end. Returns the first error. */
static int request(struct store *store, const char *name, enum storm_op op,
                   uint64_t length)
{
    struct errands errands = {0};
    struct store_volume *volume;
    struct storm_error error;

    if (store_attach(store, name, &volume, &error) < 0)
        return -error.code;

    uint64_t size = store_geometry(volume).size;
    length = MIN(length, size);
    for (unsigned at_end = 0; at_end < 2; at_end++) {
        struct storm_io *io =
            storm_io_new(op, at_end * (size - length), length, NULL);

        for (uint64_t at = 0; op == STORM_WRITE && at < length; at += BLOCK)
            memset((uint8_t *)io->data + at, 1 + at / BLOCK + 8 * at_end,
                   MIN(length - at, BLOCK));
        store_submit(volume, io, answered, errand_begin(&errands));
    }

    int err = errands_wait(&errands);
    store_detach(volume);
    return err;
}

static void run(storm_callback_fn *work)
{
    static bool is_done;

    pass_time(1); /* To the pool, the time 0 is never. */
    is_done = false;
    fiber_start(work, &is_done);
    for (unsigned waited = 0; !is_done; waited += 200) {
        REQUIRE(waited < PATIENCE_MS);
        pass_time(200);
    }
}

/* ---- Making the images ---- */

static void make(void *is_done)
{
    struct pool_shape shape = {
        .block_size = BLOCK, .parity = image->parity, .ring_size = 64 * KIB};
    struct store *store = new_store();
    struct storm_error error;
    char name[] = "a0";

    REQUIRE(!store_format(store, &shape, VOLUME_SIZE, 0, &error));
    start_index();
    REQUIRE(!request(store, STORE_FIRST_VOLUME, STORM_WRITE, 8 * BLOCK));
    for (unsigned i = 0; i < SNAPSHOTS; i++) {
        name[0] = 'a' + i / 10, name[1] = '0' + i % 10;
        REQUIRE(!store_snapshot(store, STORE_FIRST_VOLUME, name, &error));
    }
    REQUIRE(!store_clone(store, name, "clone", &error));
    REQUIRE(!request(store, "clone", STORM_WRITE, BLOCK));
    REQUIRE(!store_collect(store, &error));
    REQUIRE(!request(store, STORE_FIRST_VOLUME, STORM_WRITE, 2 * BLOCK + 512));
    REQUIRE(!request(store, "clone", STORM_DISCARD, 2 * BLOCK));
    REQUIRE(!request(store, "clone", STORM_WRITE, BLOCK));
    memcpy(image->bytes, contents, sizeof contents);
    end_store(store);
    *(bool *)is_done = true;
}

static void make_image(void)
{
    const uint8_t *bytes = (const uint8_t *)image->bytes;

    memset(contents, 0, sizeof contents);
    open_flags = 0;
    run(make);
    for (unsigned i = 0; i < MEMBERS * SECTORS; i++, bytes += SECTOR)
        if (memcmp(bytes, bytes + 1, SECTOR - 1))
            image->targets[image->target_count++] = i;
}

/* ---- Using a damaged one ---- */

static unsigned take_word(struct input *input)
{
    unsigned low = take_byte(input);

    return low | take_byte(input) << 8;
}

/* The copies of a superblock must agree, or the odd one is passed over. */
static void change(struct input *input)
{
    unsigned sector = image->targets[take_word(input) % image->target_count];
    unsigned at = take_word(input) % SECTOR, how = take_byte(input);
    struct input bytes = take(input, MIN(1 + how % 8, SECTOR - at));
    size_t offset = sector % SECTORS * SECTOR + at;
    bool is_for_all = how & 8 && offset < RING_OFFSET;

    for (unsigned i = 0; i < image->members; i++) {
        if (i == sector / SECTORS || is_for_all)
            memcpy(contents[i] + offset, bytes.bytes, bytes.size);
        if (is_for_all && offset >= SUPER_OFFSET(0))
            memcpy(contents[i] + SUPER_OFFSET(offset < SUPER_OFFSET(1)) +
                       (offset - SUPER_OFFSET(0)) % SUPER_SIZE,
                   bytes.bytes, bytes.size);
    }
}

static void use(struct store *store)
{
    struct store_findings findings;
    struct store_version version;
    struct store_status status;
    struct storm_error error;
    char last[STORE_NAME_SIZE] = "";

    start_index();
    for (size_t at = 0; store_next_version(store, &at, &version);)
        strcpy(last, version.name);
    request(store, STORE_FIRST_VOLUME, STORM_READ, 4 * BLOCK);
    request(store, last, STORM_READ, 4 * BLOCK);
    store_check(store, &findings, NULL, NULL, &error);
    request(store, STORE_FIRST_VOLUME, STORM_WRITE, 7 * BLOCK + 512);
    store_snapshot(store, STORE_FIRST_VOLUME, "new", &error);
    store_rollback(store, STORE_FIRST_VOLUME, "a1", 1, &error);
    store_delete(store, last, &error);
    store_collect(store, &error);
    store_status(store, &status);
}

static void open_and_use(void *is_done)
{
    struct store *store = new_store();
    struct storm_error error = {0};

    if (store_open(store, open_flags, &error) == 0)
        use(store);
    else
        REQUIRE(error.code > 0 && *error.message);
    end_store(store);
    *(bool *)is_done = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const unsigned flags[] = {0, 0, POOL_READ_ONLY, POOL_SALVAGE};
    struct input input = {bytes, size};
    uint8_t choice = take_byte(&input);

    image = &images[choice % COUNT(images)];
    chance = 0;
    if (!image->target_count)
        make_image();
    chance = 1;
    open_flags = flags[choice / COUNT(images) % COUNT(flags)];
    memcpy(contents, image->bytes, image->members * MEMBER_SIZE);
    for (unsigned i = 0; i < MAX_CHANGES && input.size; i++)
        change(&input);
    run(open_and_use);
    return 0;
}
