#include "leakage.h"

#include <time.h>

#include "files.h"
#include "steward/words.h"

#define PPB(share) ((share)*1e9 + 0.5)

struct leakage {
    struct steward *steward;
    char id[STORE_NAME_SIZE], version[STORE_NAME_SIZE];
    bool is_running, is_reading;
    atomic_bool cancelled;
    struct condition was_read;
    struct storm_plaintext plaintext;
    struct file_map map;

    /* The outcome. */
    struct storm_error failure;
    time_t time;
    struct coverage coverage;
    struct spread spread;
    uint64_t files_left_out;
};

/* ---- Measuring ---- */

static void read_files(void *context)
{
    struct leakage *leakage = context;

    file_map_read(&leakage->map, leakage->plaintext.disk, &leakage->cancelled,
                  &leakage->coverage);
}

static void files_were_read(void *context)
{
    struct leakage *leakage = context;

    leakage->is_reading = false;
    condition_signal(&leakage->was_read);
}

/* The services above have the keys to the version that is served, and no other.
 */
static int find_files(struct leakage *leakage, struct storm_error *error)
{
    struct steward *steward = leakage->steward;
    struct storm_plaintext *plaintext = &leakage->plaintext;
    bool is_served = !strcmp(leakage->version, steward->version);

    plaintext->is_in_order = true;
    if (leakage->cancelled)
        return storm_fail(error, EAGAIN, "the relay is stopping");
    if (is_served)
        storm_stage_plaintext(steward->stage, plaintext);
    else if (steward_open_version(steward, leakage->version, &plaintext->disk,
                                  error) < 0)
        return -error->code;

    leakage->map.shift = plaintext->shift;
    leakage->is_reading = true;
    storm_work(read_files, files_were_read, leakage);
    while (leakage->is_reading)
        condition_wait(&leakage->was_read, NEVER);
    if (is_served)
        storm_disk_free(plaintext->disk);
    else
        steward_close_version(steward, plaintext->disk);
    return 0;
}

static void note_place(void *context, uint64_t block, struct pointer pointer)
{
    struct leakage *leakage = context;
    unsigned slot = address_slot(pointer.address);

    if (!pointer.address)
        return;
    leakage->spread.blocks[slot]++;
    file_map_place(&leakage->map, block, slot);
}

static int find_places(struct leakage *leakage, struct storm_error *error)
{
    struct store *store = leakage->steward->store;
    struct store_volume *volume;

    /* That gives a place to the blocks that are only in the journal. A store
     * that cannot be written is measured without those. */
    store_collect(store, error);
    if (store_attach(store, leakage->version, &volume, error) < 0)
        return -error->code;

    int err = store_locate(volume, 0, UINT64_MAX, note_place, leakage, error);
    store_detach(volume);
    return err;
}

/* One that is to leave counts for as long as it holds anything. */
static unsigned count_members(const struct leakage *leakage,
                              const struct pool_shape *shape)
{
    unsigned holders = 0;

    for (unsigned slot = 0; slot < POOL_MAX_MEMBERS; slot++)
        holders += leakage->spread.blocks[slot] > 0;
    return MAX(holders, shape->members);
}

static void measure(void *context)
{
    struct leakage *leakage = context;
    const struct pool_shape *shape =
        pool_shape(store_pool(leakage->steward->store));
    struct storm_error error;

    leakage->map.block_size = shape->block_size;
    if (find_files(leakage, &error) < 0 || find_places(leakage, &error) < 0)
        leakage->failure = error;
    leakage->spread.members = count_members(leakage, shape);
    leakage->spread.parity = shape->parity;
    leakage->files_left_out = file_map_count(
        &leakage->map, leakage->plaintext.is_in_order, &leakage->spread);
    file_map_clear(&leakage->map);
    leakage->time = time(NULL);
    leakage->is_running = false;
}

/* ---- Telling ---- */

static bool is_encrypted(const struct leakage *leakage)
{
    const char *names = leakage->plaintext.transforms;

    for (; *names; names += *names == ',') {
        size_t length = strcspn(names, ",");

        if (length == strlen("encrypt") && !strncmp(names, "encrypt", length))
            return true;
        names += length;
    }
    return false;
}

static void add_row(const struct leakage *leakage, unsigned captured,
                    struct storm_report *report)
{
    const struct spread *spread = &leakage->spread;
    struct shares model = odds_modelled(spread, captured);
    struct shares measured = odds_measured(spread, captured);
    struct storm_field row[8] = {
        STORM_NUMBER("captured", captured),
        STORM_NUMBER("blocks_ppb", PPB(odds_of_block(spread, captured))),
        STORM_NUMBER("worst_blocks_ppb",
                     PPB(odds_of_block_at_worst(spread, captured))),
    };

    if (spread->all.files) {
        row[3] = STORM_NUMBER("model_files_ppb", PPB(model.files));
        row[4] = STORM_NUMBER("model_bytes_ppb", PPB(model.bytes));
    }
    if (spread->all.files && leakage->plaintext.is_in_order) {
        row[5] = STORM_NUMBER("files_ppb", PPB(measured.files));
        row[6] = STORM_NUMBER("bytes_ppb", PPB(measured.bytes));
    }
    storm_report_append(report, "leakage", row);
}

static void add_lists(const struct leakage *leakage,
                      struct storm_report *report)
{
    const struct spread *spread = &leakage->spread;

    storm_report_append(report, "spread", NULL);
    storm_report_append(report, "slots", NULL);
    for (unsigned n = 1; n <= spread->members; n++) {
        add_row(leakage, n, report);
        if (spread->on[n].files && leakage->plaintext.is_in_order)
            storm_report_append(
                report, "spread",
                STORM_FIELDS(STORM_NUMBER("members", n),
                             STORM_NUMBER("files", spread->on[n].files),
                             STORM_NUMBER("bytes", spread->on[n].bytes)));
    }
    for (unsigned slot = 0; slot < POOL_MAX_MEMBERS; slot++)
        if (spread->blocks[slot])
            storm_report_append(
                report, "slots",
                STORM_FIELDS(STORM_NUMBER("slot", slot),
                             STORM_NUMBER("blocks", spread->blocks[slot])));
}

static void describe(const struct leakage *leakage, struct storm_report *report)
{
    const struct spread *spread = &leakage->spread;
    const char *basis = !spread->all.files               ? "blocks"
                        : leakage->plaintext.is_in_order ? "placement"
                                                         : "sizes";

    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("time", leakage->time),
                     STORM_TEXT("basis", basis),
                     STORM_TEXT("coverage", leakage->coverage.word),
                     STORM_TEXT("coverage_reason", leakage->coverage.reason),
                     STORM_TEXT("transforms", leakage->plaintext.transforms),
                     STORM_NUMBER("encrypted", is_encrypted(leakage)),
                     STORM_NUMBER("members", spread->members),
                     STORM_NUMBER("parity", spread->parity),
                     STORM_NUMBER("block_size", leakage->map.block_size),
                     STORM_NUMBER("files", spread->all.files),
                     STORM_NUMBER("bytes", spread->all.bytes),
                     STORM_NUMBER("files_left_out", leakage->files_left_out)));
    add_lists(leakage, report);
}

/* ---- The command ---- */

static struct leakage *start(struct steward *steward, const char *id,
                             const char *version)
{
    struct leakage *leakage = NEW(struct leakage);

    leakage->steward = steward;
    leakage->is_running = true;
    strcpy(leakage->id, id);
    strcpy(leakage->version, version);
    steward_employ(steward, measure, leakage);
    return leakage;
}

int leakage_command(struct leakage **last, struct steward *steward,
                    const char *argument, struct storm_report *report,
                    struct storm_error *error)
{
    struct leakage *leakage = *last;
    struct words words;

    if (steward_split(&words, argument, "leakage", "ID [VERSION]", error) < 0)
        return -error->code;

    const char *id = words.at[0];
    const char *version = *words.at[1] ? words.at[1] : steward->version;

    if (!leakage || strcmp(leakage->id, id) ||
        strcmp(leakage->version, version)) {
        if (leakage && leakage->is_running)
            return storm_fail(error, EAGAIN, "%s is still being measured",
                              leakage->id);
        leakage_free(leakage);
        leakage = *last = start(steward, id, version);
    }
    if (leakage->failure.code) {
        /* It is told once, so that a repeat tries again. */
        *error = leakage->failure;
        leakage_free(leakage);
        *last = NULL;
        return -error->code;
    }
    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_TEXT("id", id), STORM_TEXT("version", version),
            STORM_TEXT("state", leakage->is_running ? "running" : "done")));
    if (!leakage->is_running)
        describe(leakage, report);
    return 0;
}

void leakage_stop(struct leakage *leakage)
{
    if (!leakage)
        return;
    leakage->cancelled = true;
    while (leakage->is_reading)
        condition_wait(&leakage->was_read, NEVER);
}

void leakage_free(struct leakage *leakage)
{
    free(leakage);
}
