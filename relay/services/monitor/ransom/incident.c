#include "incident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "../event.h"
#include "paths/text.h"

/* Snapshots on a schedule wait while there is suspicion, so it must lapse. */
#define SUSPICION_MS (10 * 60000)

/* The box agent reads 64 KiB of an answer. A page ends once it has passed
 * PAGE_BYTES, and one file takes at most 37 KiB. */
#define PAGE_BYTES (24 << 10)
#define FILE_BYTES 160 /* Beside its names. */
#define LONGEST_SHOWN 2048
#define SHORT_ROOM 160

static const struct {
    const char *name, *message;
} signals[SIGNAL_COUNT] = {
    {"random", "Ordinary content turned random."},
    {"format", "A compressed format gave way to random bytes."},
    {"overwrite", "Existing files were overwritten."},
    {"rename", "Files were given an unfamiliar suffix."},
    {"replace", "Files were deleted, and new ones took their place."},
};

static uint64_t damaged_count(const struct incident *incident)
{
    return incident->evidence.listed_count + incident->evidence.unlisted;
}

static const char *how(const struct damage *damage)
{
    if (damage->signals & SIGNAL_REPLACE)
        return "replaced";
    return damage->new_path ? "renamed" : "overwritten";
}

/* ---- Opening and closing ---- */

bool incident_id_is_valid(const char *id)
{
    return strlen(id) == INCIDENT_ID_ROOM - 1 &&
           !id[strspn(id, "0123456789abcdefABCDEF-")];
}

static void make_uuid(char id[INCIDENT_ID_ROOM])
{
    uint8_t bytes[16];
    char hex[2 * sizeof bytes + 1];

    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        abort();
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    storm_hex_encode(hex, bytes, sizeof bytes);
    sprintf(id, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16,
            hex + 20);
}

void incident_open(struct incident *incident, const struct storm_stage *stage)
{
    const struct damage *first = TAILQ_FIRST(&incident->evidence.listed);
    struct event alert = {
        .severity = STORM_CRITICAL,
        .type = "alert",
        .filesystem = first->filesystem,
        .names[NAME_PATH] = first->path,
    };

    make_uuid(incident->id);
    incident->opened_ms = wall_ms();
    event_add(
        &alert,
        STORM_FIELDS(
            STORM_TEXT("rule", "ransomware"),
            STORM_TEXT("incident", incident->id),
            STORM_TEXT("access",
                       first->signals & SIGNAL_REPLACE ? "delete" : "write"),
            STORM_NUMBER("damaged", damaged_count(incident)),
            STORM_NUMBER("held", incident->is_held),
            STORM_NUMBER("started_ms",
                         evidence_earliest_ms(&incident->evidence)),
            STORM_TEXT("message",
                       incident->is_held
                           ? "Files are being scrambled. Writes are held."
                           : "Files are being scrambled.")));
    event_send(stage, &alert);
}

void incident_dismiss(struct incident *incident)
{
    strcpy(incident->dismissed, incident->id);
    *incident->id = '\0';
    incident->opened_ms = 0;
    evidence_dismiss(&incident->evidence);
}

/* ---- Telling ---- */

static void add_summary(const struct incident *incident,
                        struct storm_report *report)
{
    bool is_open = *incident->id;

    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_TEXT("incident", incident->id),
            STORM_NUMBER("held", incident->is_held),
            STORM_NUMBER("damaged", is_open ? damaged_count(incident) : 0),
            STORM_NUMBER("started_ms",
                         is_open ? evidence_earliest_ms(&incident->evidence)
                                 : 0)));
}

void incident_status(const struct incident *incident,
                     struct storm_report *report)
{
    const struct evidence *evidence = &incident->evidence;
    bool is_suspicious =
        *incident->id || wall_ms() - evidence->latest_ms < SUSPICION_MS;

    add_summary(incident, report);
    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER(
            "suspect_ms", is_suspicious ? evidence_earliest_ms(evidence) : 0)));
}

static void add_evidence(const struct evidence *evidence,
                         struct storm_report *report)
{
    size_t counts[SIGNAL_COUNT] = {0};
    const struct damage *damage;

    TAILQ_FOREACH(damage, &evidence->listed, link)
        for (size_t i = 0; i < SIGNAL_COUNT; i++)
            counts[i] += damage->signals >> i & 1;
    storm_report_append(report, "evidence", NULL);
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        if (counts[i])
            storm_report_append(
                report, "evidence",
                STORM_FIELDS(STORM_TEXT("signal", signals[i].name),
                             STORM_NUMBER("files", counts[i]),
                             STORM_TEXT("message", signals[i].message)));
}

/* One file of the list, as it is put together. */
struct entry {
    struct storm_field fields[9], *end;
    size_t size;
    struct name {
        char shown[SHORT_ROOM], hex[2 * STORM_PATH_ROOM];
    } path, new_path;
};

/* A name that cannot be shown as it is also comes in hex. */
static void add_name(struct entry *entry, struct name *room, const char *key,
                     const char *hex_key, const char *name)
{
    bool needs_hex = !text_is_utf8(name);
    size_t length = strlen(name);
    const char *shown = name;

    if (text_json_size(name) > LONGEST_SHOWN) {
        text_shorten(room->shown, SHORT_ROOM, name);
        shown = room->shown;
        needs_hex = true;
    }
    *entry->end++ = STORM_TEXT(key, shown);
    entry->size += text_json_size(shown);
    if (needs_hex) {
        storm_hex_encode(room->hex, (const uint8_t *)name, length);
        *entry->end++ = STORM_TEXT(hex_key, room->hex);
        entry->size += 2 * length;
    }
}

/* Returns about how many bytes it took. */
static size_t add_file(const struct damage *damage, struct storm_report *report)
{
    struct entry entry; /* Not cleared: it is large, and mostly unused. */

    entry.end = entry.fields;
    entry.size = FILE_BYTES + text_json_size(damage->filesystem);
    add_name(&entry, &entry.path, "path", "path_hex", damage->path);
    if (damage->new_path)
        add_name(&entry, &entry.new_path, "new_path", "new_path_hex",
                 damage->new_path);
    *entry.end++ = STORM_TEXT("filesystem", damage->filesystem);
    *entry.end++ = STORM_TEXT("how", how(damage));
    *entry.end++ = STORM_NUMBER("time_ms", damage->time_ms);
    *entry.end++ = STORM_NUMBER("held", damage->is_held);
    *entry.end = (struct storm_field){0};
    storm_report_append(report, "files", entry.fields);
    return entry.size;
}

void incident_describe(const struct incident *incident, size_t offset,
                       struct storm_report *report)
{
    const struct evidence *evidence = &incident->evidence;
    const struct damage *damage = TAILQ_FIRST(&evidence->listed);
    size_t next = 0, size = 0;

    add_summary(incident, report);
    add_evidence(evidence, report);
    storm_report_append(report, "files", NULL);
    for (; damage && size < PAGE_BYTES; damage = TAILQ_NEXT(damage, link))
        if (next++ >= offset)
            size += add_file(damage, report);
    storm_report_add(
        report, STORM_FIELDS(STORM_NUMBER("opened_ms", incident->opened_ms),
                             STORM_NUMBER("listed", evidence->listed_count),
                             STORM_NUMBER("next", damage ? next : 0)));
}
