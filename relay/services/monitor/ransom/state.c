#include "state.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VERSION 1

/* The layouts, for json_pack and json_unpack alike. */
#define STATE_LAYOUT "{si ss sI sb ss sI sI sI sI sI so}"
#define FILE_LAYOUT "[III sss ii I b]"

struct answer {
    struct storm_report *report;
    SLIST_ENTRY(answer) link;
};

struct save {
    struct state *state;
    json_t *root;
    struct storm_error error;
    SLIST_HEAD(, answer) answers;
};

/* ---- Saving ---- */

/* A name need not be UTF-8, so it is kept as hex. */
static json_t *encode_damage(const struct damage *damage)
{
    const char *names[] = {damage->filesystem, damage->path,
                           damage->new_path ? damage->new_path : ""};
    char hex[3][2 * STORM_PATH_ROOM];

    for (size_t i = 0; i < 3; i++)
        storm_hex_encode(hex[i], (const uint8_t *)names[i],
                         strnlen(names[i], STORM_PATH_ROOM - 1));
    return json_pack(FILE_LAYOUT, (json_int_t)damage->file.filesystem,
                     (json_int_t)damage->file.inode,
                     (json_int_t)damage->file.generation, hex[0], hex[1],
                     hex[2], damage->signals, damage->proof,
                     (json_int_t)damage->time_ms, damage->is_held);
}

static json_t *encode(const struct incident *incident)
{
    const struct evidence *evidence = &incident->evidence;
    const struct damage *damage;
    json_t *files = json_array();

    TAILQ_FOREACH(damage, &evidence->listed, link)
        json_array_append_new(files, encode_damage(damage));
    return json_pack(STATE_LAYOUT, "version", VERSION, "incident", incident->id,
                     "opened_ms", (json_int_t)incident->opened_ms, "held",
                     incident->is_held, "dismissed", incident->dismissed,
                     "dismissed_ms", (json_int_t)evidence->dismissed_ms,
                     "excused", (json_int_t)evidence->excused, "excused_ms",
                     (json_int_t)evidence->excused_ms, "latest_ms",
                     (json_int_t)evidence->latest_ms, "unlisted",
                     (json_int_t)evidence->unlisted, "files", files);
}

/* Makes a file durable, having written root to it if there is one. */
static bool sync_file(const char *path, int flags, const json_t *root)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, root ? "w" : "r");

    if (!file)
        return false;
    bool ok = (!root || (json_dumpf(root, file, JSON_COMPACT) == 0 &&
                         fflush(file) == 0)) &&
              fsync(fd) == 0;
    fclose(file);
    return ok;
}

/* On a worker. */
static void write_out(void *context)
{
    struct save *save = context;
    const char *path = save->state->path;
    char *draft = storm_allocate(strlen(path) + sizeof ".new");

    strcat(strcpy(draft, path), ".new");
    if (!sync_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW,
                   save->root) ||
        rename(draft, path) < 0 || !sync_file(dirname(draft), O_RDONLY, NULL))
        storm_fail(&save->error, errno, "cannot write %s: %m", path);
    free(draft);
    json_decref(save->root);
}

static void start_next(struct state *state);

static void written_out(void *context)
{
    struct save *save = context;
    struct state *state = save->state;
    const struct storm_error *error = save->error.code ? &save->error : NULL;
    struct answer *answer;

    if (error)
        storm_stage_event(state->stage, STORM_ERROR, "state-error",
                          STORM_FIELDS(STORM_TEXT("reason", error->message)));
    while ((answer = SLIST_FIRST(&save->answers))) {
        SLIST_REMOVE_HEAD(&save->answers, link);
        storm_report_finish(answer->report, error);
        free(answer);
    }
    free(save);
    state->running = NULL;
    if (state->next)
        start_next(state);
    else
        state->idle(state->context);
}

static void start_next(struct state *state)
{
    state->running = state->next;
    state->next = NULL;
    state->running->root = encode(state->incident);
    if (!state->running->root)
        abort(); /* Out of memory. An empty file would end the hold. */
    state->incident->evidence.has_changed = false;
    storm_work(write_out, written_out, state->running);
}

void state_save(struct state *state, struct storm_report *report)
{
    if (!state->path)
        return;
    if (!state->next) {
        state->next = storm_allocate(sizeof *state->next);
        *state->next = (struct save){.state = state};
    }
    if (report) {
        struct answer *answer = storm_allocate(sizeof *answer);

        answer->report = report;
        SLIST_INSERT_HEAD(&state->next->answers, answer, link);
        storm_report_hold(report);
    }
    if (!state->running)
        start_next(state);
}

/* ---- Loading ---- */

static bool decode_damage(struct evidence *evidence, json_t *entry)
{
    json_int_t filesystem, inode, generation, time_ms;
    const char *hex[3];
    char names[3][STORM_PATH_ROOM];
    int signals, proof, is_held;

    if (json_unpack(entry, FILE_LAYOUT, &filesystem, &inode, &generation,
                    &hex[0], &hex[1], &hex[2], &signals, &proof, &time_ms,
                    &is_held) < 0 ||
        proof <= PROOF_NONE || proof > PROOF_FIRM)
        return false;
    for (size_t i = 0; i < 3; i++) {
        int length =
            storm_hex_decode((uint8_t *)names[i], STORM_PATH_ROOM - 1, hex[i]);

        if (length < 0)
            return false;
        names[i][length] = '\0';
    }

    struct damage *damage = evidence_note(
        evidence, (struct storm_file){filesystem, inode, generation}, names[0],
        names[1], *names[2] ? names[2] : NULL);
    evidence_prove(evidence, damage, proof);
    if (damage) {
        damage->signals = signals;
        damage->time_ms = time_ms;
        damage->is_held = is_held;
    }
    return true;
}

static bool decode_id(char id[INCIDENT_ID_ROOM], const char *text)
{
    if (*text && !incident_id_is_valid(text))
        return false;
    strcpy(id, text);
    return true;
}

static bool decode(struct incident *incident, json_t *root)
{
    struct evidence *evidence = &incident->evidence;
    json_int_t opened_ms, dismissed_ms, excused, excused_ms, latest_ms,
        unlisted;
    const char *id, *dismissed;
    int version, is_held;
    json_t *files, *entry;
    size_t i;

    if (json_unpack(root, STATE_LAYOUT, "version", &version, "incident", &id,
                    "opened_ms", &opened_ms, "held", &is_held, "dismissed",
                    &dismissed, "dismissed_ms", &dismissed_ms, "excused",
                    &excused, "excused_ms", &excused_ms, "latest_ms",
                    &latest_ms, "unlisted", &unlisted, "files", &files) < 0 ||
        !decode_id(incident->id, id) ||
        !decode_id(incident->dismissed, dismissed) || !json_is_array(files) ||
        (is_held && !*id))
        return false;
    json_array_foreach(files, i, entry)
        if (!decode_damage(evidence, entry))
            return false;
    incident->opened_ms = opened_ms;
    incident->is_held = is_held;
    evidence->dismissed_ms = dismissed_ms;
    evidence->excused = excused;
    evidence->excused_ms = excused_ms;
    evidence->latest_ms = latest_ms;
    evidence->unlisted += unlisted;
    evidence->news = 0;
    evidence->has_changed = false;
    return true;
}

int state_load(struct state *state, struct storm_error *error)
{
    FILE *file = state->path ? fopen(state->path, "re") : NULL;

    if (!file && state->path && errno != ENOENT)
        return storm_fail(error, errno, "cannot read %s: %m", state->path);
    if (!file)
        return 0;

    json_t *root = json_loadf(file, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    int err = 0;

    fclose(file);
    if (version > VERSION)
        err = storm_fail(error, EINVAL,
                         "%s is of version %lld, and this relay knows only %d",
                         state->path, version, VERSION);
    else if (version != VERSION || !decode(state->incident, root))
        err = storm_fail(error, EINVAL,
                         "%s is damaged, or is not a monitor's state; removing "
                         "it forgets any incident, and ends its hold",
                         state->path);
    json_decref(root);
    return err;
}
