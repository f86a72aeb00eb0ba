#include "evidence.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "suffix.h"

#define BUCKETS 16384
#define MAX_NOTED 65536
#define MAX_BYTES (32 << 20)

#define MINUTE_MS 60000
/* Linux writes a new file's content out within 35 seconds. */
#define PATIENCE_MS (2 * MINUTE_MS)
/* Firm proof does not age file by file, or a slow attack would outlast it. */
#define MEMORY_MS (24 * 60 * MINUTE_MS)
/* An excuse ends when the activity pauses, and in any case. */
#define EXCUSE_PAUSE_MS (10 * MINUTE_MS)
#define EXCUSE_LIMIT_MS (6 * 60 * MINUTE_MS)

int64_t wall_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* ---- Records ---- */

static struct damage_bucket *bucket_of(const struct evidence *evidence,
                                       struct storm_file file)
{
    return &evidence->buckets[(file.inode * 2654435761u >> 16) % BUCKETS];
}

/* Replaces one of a record's texts. Either may be NULL. */
static void set_text(struct evidence *evidence, char **field, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;

    evidence->bytes -= *field ? strlen(*field) + 1 : 0;
    free(*field);
    *field = text ? memcpy(storm_allocate(size), text, size) : NULL;
    evidence->bytes += size;
}

static void drop(struct evidence *evidence, struct damage *damage)
{
    if (damage->proof) {
        TAILQ_REMOVE(&evidence->listed, damage, link);
        evidence->listed_count--;
        evidence->has_changed = true;
    } else {
        TAILQ_REMOVE(&evidence->noted, damage, link);
        evidence->noted_count--;
    }
    LIST_REMOVE(damage, by_file);
    set_text(evidence, &damage->filesystem, NULL);
    set_text(evidence, &damage->path, NULL);
    set_text(evidence, &damage->new_path, NULL);
    evidence->bytes -= sizeof *damage;
    free(damage);
}

static void drop_all(struct evidence *evidence, struct damage_list *list)
{
    struct damage *damage, *next;

    for (damage = TAILQ_FIRST(list); damage; damage = next) {
        next = TAILQ_NEXT(damage, link);
        drop(evidence, damage);
    }
}

void evidence_init(struct evidence *evidence)
{
    *evidence = (struct evidence){
        .buckets = storm_allocate(BUCKETS * sizeof *evidence->buckets)};
    for (size_t i = 0; i < BUCKETS; i++)
        LIST_INIT(&evidence->buckets[i]);
    TAILQ_INIT(&evidence->listed);
    TAILQ_INIT(&evidence->noted);
}

void evidence_destroy(struct evidence *evidence)
{
    drop_all(evidence, &evidence->listed);
    drop_all(evidence, &evidence->noted);
    free(evidence->buckets);
}

struct damage *evidence_find(const struct evidence *evidence,
                             struct storm_file file)
{
    struct damage *damage;

    LIST_FOREACH(damage, bucket_of(evidence, file), by_file)
        if (same_file(damage->file, file))
            break;
    return damage;
}

/* The oldest notes go, so that decoys cannot keep a real case out. */
static bool make_room(struct evidence *evidence)
{
    while (evidence->noted_count &&
           (evidence->noted_count >= MAX_NOTED || evidence->bytes >= MAX_BYTES))
        drop(evidence, TAILQ_FIRST(&evidence->noted));
    return evidence->bytes < MAX_BYTES &&
           evidence->listed_count < EVIDENCE_MAX_LISTED;
}

struct damage *evidence_note(struct evidence *evidence, struct storm_file file,
                             const char *filesystem, const char *path,
                             const char *new_path)
{
    struct damage *damage = evidence_find(evidence, file);

    if (!damage) {
        if (!make_room(evidence))
            return NULL;
        damage = storm_allocate(sizeof *damage);
        *damage = (struct damage){.file = file, .time_ms = wall_ms()};
        set_text(evidence, &damage->filesystem, filesystem);
        set_text(evidence, &damage->path, path);
        LIST_INSERT_HEAD(bucket_of(evidence, file), damage, by_file);
        TAILQ_INSERT_TAIL(&evidence->noted, damage, link);
        evidence->noted_count++;
        evidence->bytes += sizeof *damage;
    }
    if (new_path && evidence->bytes < 2 * MAX_BYTES)
        set_text(evidence, &damage->new_path,
                 strcmp(new_path, damage->path) ? new_path : NULL);
    damage->expiry = storm_now() + PATIENCE_MS;
    return damage;
}

/* ---- Excuses ---- */

/* Activity is known by the foreign suffix that it leaves, else by its way. */
static uint64_t activity_of(const struct damage *damage)
{
    const char *path = damage->new_path ? damage->new_path : damage->path;
    const char *suffix = suffix_of(path);

    if (suffix_is_foreign(path))
        return UINT64_C(4) << path_hash(suffix, strlen(suffix)) % 62;
    return damage->signals & SIGNAL_REPLACE ? 2 : 1;
}

static bool is_excused(struct evidence *evidence, const struct damage *damage)
{
    int64_t now = wall_ms();

    if (now - evidence->excused_ms > EXCUSE_PAUSE_MS ||
        now - evidence->dismissed_ms > EXCUSE_LIMIT_MS ||
        !(evidence->excused & activity_of(damage)))
        return false;
    evidence->excused_ms = now;
    evidence->has_changed = true;
    return true;
}

void evidence_dismiss(struct evidence *evidence)
{
    int64_t now = wall_ms();
    struct damage *damage;

    if (now - evidence->excused_ms > EXCUSE_PAUSE_MS)
        evidence->excused = 0;
    TAILQ_FOREACH(damage, &evidence->listed, link)
        evidence->excused |= activity_of(damage);
    /* An incident that came from another box has no files to go by. */
    if (!evidence->listed_count)
        evidence->excused = UINT64_MAX;
    evidence->dismissed_ms = evidence->excused_ms = now;
    drop_all(evidence, &evidence->listed);
    drop_all(evidence, &evidence->noted);
    evidence->unlisted = evidence->news = 0;
    evidence->is_final = false;
    evidence->has_changed = true;
}

/* ---- Verdicts ---- */

void evidence_prove(struct evidence *evidence, struct damage *damage,
                    enum proof proof)
{
    if (damage && (proof <= damage->proof ||
                   (!damage->proof && is_excused(evidence, damage))))
        return;
    evidence->latest_ms = wall_ms();
    evidence->has_changed = true;
    if (damage && damage->proof) {
        damage->proof = proof;
    } else if (damage && evidence->listed_count < EVIDENCE_MAX_LISTED) {
        TAILQ_REMOVE(&evidence->noted, damage, link);
        TAILQ_INSERT_TAIL(&evidence->listed, damage, link);
        evidence->noted_count--;
        evidence->listed_count++;
        evidence->news++;
        damage->proof = proof;
    } else {
        evidence->unlisted++;
    }
}

void evidence_acquit(struct evidence *evidence, struct damage *damage)
{
    damage->is_awaited = false;
    if (!damage->proof || (damage->proof == PROOF_NAME && !evidence->is_final))
        drop(evidence, damage);
}

static void drop_expired(struct evidence *evidence, struct damage_list *list)
{
    struct damage *damage, *next;

    for (damage = TAILQ_FIRST(list); damage; damage = next) {
        next = TAILQ_NEXT(damage, link);
        if (damage->proof == PROOF_FIRM || damage->expiry > storm_now())
            continue;
        damage->is_awaited = false;
        if (!damage->proof || !evidence->is_final)
            drop(evidence, damage);
    }
}

void evidence_age(struct evidence *evidence)
{
    drop_expired(evidence, &evidence->noted);
    drop_expired(evidence, &evidence->listed);
    if (!evidence->is_final && wall_ms() - evidence->latest_ms > MEMORY_MS)
        drop_all(evidence, &evidence->listed);
}

void evidence_wait_again(struct evidence *evidence)
{
    struct damage *damage;

    TAILQ_FOREACH(damage, &evidence->listed, link)
        damage->expiry = storm_now() + PATIENCE_MS;
    TAILQ_FOREACH(damage, &evidence->noted, link)
        damage->expiry = storm_now() + PATIENCE_MS;
}

int64_t evidence_earliest_ms(const struct evidence *evidence)
{
    const struct damage *damage;
    int64_t earliest = 0;

    TAILQ_FOREACH(damage, &evidence->listed, link)
        if (!earliest || damage->time_ms < earliest)
            earliest = damage->time_ms;
    return earliest;
}

enum signal signal_of_loss(enum content lost)
{
    return lost == CONTENT_PACKED ? SIGNAL_FORMAT : SIGNAL_RANDOM;
}
