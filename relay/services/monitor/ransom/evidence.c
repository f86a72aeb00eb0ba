#include "evidence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "suffix.h"

#define BUCKETS 16384
#define MAX_NOTED 65536
#define MAX_BYTES (32 << 20)

#define MINUTE_MS 60000
/* Linux writes a new file's content out within 35 seconds. */
#define PATIENCE_MS (2 * MINUTE_MS)
/* How far back an incident reaches, before its first proof, for doubtful files.
 * The control plane trusts a snapshot that has stayed clean for so long. */
#define DOUBT_MS MINUTE_MS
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

static void list(struct evidence *evidence, struct damage *damage,
                 enum proof proof)
{
    if (!damage || evidence->listed_count == EVIDENCE_MAX_LISTED) {
        evidence->unlisted++;
        return;
    }
    TAILQ_REMOVE(&evidence->noted, damage, link);
    TAILQ_INSERT_TAIL(&evidence->listed, damage, link);
    evidence->noted_count--;
    evidence->listed_count++;
    evidence->news++;
    damage->proof = proof;
}

void evidence_prove(struct evidence *evidence, struct damage *damage,
                    enum proof proof)
{
    if (damage && (proof <= damage->proof ||
                   (!damage->proof && is_excused(evidence, damage))))
        return;
    /* A database may give slight proof for ever, and snapshots must go on. */
    if (proof != PROOF_SLIGHT)
        evidence->latest_ms = wall_ms();
    evidence->has_changed = true;
    if (damage && damage->proof) {
        damage->proof = proof;
        return;
    }
    if (damage && !damage->is_doubtful)
        damage->round = evidence->round;
    list(evidence, damage, proof);
}

void evidence_doubt(struct evidence *evidence, struct damage *damage)
{
    if (!damage || damage->proof)
        return;
    /* A file that is always rewritten must not date an incident back. */
    if (damage->is_doubtful)
        damage->time_ms = wall_ms();
    else
        damage->round = evidence->round;
    damage->is_doubtful = true;
    if (evidence->is_final)
        evidence_prove(evidence, damage, PROOF_SLIGHT);
}

void evidence_make_final(struct evidence *evidence)
{
    struct damage *damage, *next;

    evidence->is_final = true;
    for (damage = TAILQ_FIRST(&evidence->noted); damage; damage = next) {
        next = TAILQ_NEXT(damage, link);
        if (damage->is_doubtful)
            list(evidence, damage, PROOF_SLIGHT);
    }
}

void evidence_acquit(struct evidence *evidence, struct damage *damage)
{
    damage->is_awaited = false;
    if (damage->proof ? damage->proof == PROOF_NAME && !evidence->is_final
                      : !damage->is_doubtful)
        drop(evidence, damage);
}

void evidence_retract(struct evidence *evidence, struct damage *damage)
{
    drop(evidence, damage);
    /* It may have been among the news. */
    evidence->news = MIN(evidence->news, evidence->listed_count);
}

static bool is_remembered(const struct evidence *evidence)
{
    return wall_ms() - evidence->latest_ms <= MEMORY_MS;
}

static bool has_expired(const struct evidence *evidence,
                        const struct damage *damage)
{
    if (damage->is_doubtful && !damage->proof && !damage->is_awaited)
        return !(evidence->listed_count && is_remembered(evidence)) &&
               wall_ms() - damage->time_ms > DOUBT_MS;
    if (damage->proof == PROOF_FIRM)
        return !is_remembered(evidence);
    return damage->expiry <= storm_now();
}

static void drop_expired(struct evidence *evidence, struct damage_list *list)
{
    struct damage *damage, *next;

    for (damage = TAILQ_FIRST(list); damage; damage = next) {
        next = TAILQ_NEXT(damage, link);
        if (!has_expired(evidence, damage))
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
    if (!content_has_meaning(lost))
        return 0;
    return lost == CONTENT_PACKED ? SIGNAL_FORMAT : SIGNAL_RANDOM;
}
