/* A replicated volume and its copies: what all parts of the service share.
 *
 * These hold at every moment. The records hold them for any record that the
 * next relay may find, which is the last durable one or any committed since.
 *
 * 1. A write or flush is acknowledged only when every copy that a record calls
 *    in-sync has done it. So a copy that has not is dropped, and the answer
 *    waits until the drop is durable. So do reads.
 * 2. A copy is dropped only while another is trusted. The last is waited for.
 * 3. Trusted copies are equal, except under an open write and in
 *    `unreconciled`. A read waits for the one, and has the other made equal.
 * 4. A copy that is not current equals the trusted ones, except under an open
 *    write and in its `missed`, which includes `unreconciled`.
 * 5. A copy whose connection ends may have lost all that was not flushed, and
 *    may be another disk when it returns. It gets no request until it has been
 *    admitted again. A copy that fails a flush may have lost as much, so its
 *    connection is ended, unless it is the only one that is trusted.
 * 6. A record's intent includes each write from before it is sent until every
 *    copy has flushed it, and all of `unreconciled`. Outside the intent,
 *    in-sync copies are durably equal, and so is any other outside its missed
 *    regions.
 *
 * All runs on the loop. A part that changes something calls volume_wake, and
 * then each part looks for what it can do next: see advance in replicate.c.
 */
#pragma once

#include "base.h"
#include "flow/pace.h"
#include "flow/ranges.h"
#include "grains.h"
#include "records/records.h"

/* Those that the options give, then those that only the record has. */
#define MAX_COPIES (2 * RECORD_COPIES)
#define REASON_SIZE sizeof(((struct storm_error *)0)->message)
#define NAMES_SIZE (RECORD_COPIES * RECORD_NAME_SIZE)
#define CANDIDATES 4
/* The state file counts as a witness. It has this name, wherever it is. */
#define STATE_FILE_NAME "state"

enum copy_state {
    COPY_OUTSIDE,    /* It is not in the record. */
    COPY_BEHIND,     /* It has been dropped, and gets nothing. */
    COPY_REBUILDING, /* It gets every write, and what it missed. */
    COPY_TRUSTED,    /* Current: it gets every write, and serves reads. */
    COPY_SUSPECT,    /* Current, but not admitted on this connection. */
};

/* What the status and the events say of a copy. */
enum copy_label {
    LABEL_NONE,
    LABEL_FAILED,
    LABEL_REBUILDING,
    LABEL_IN_SYNC,
    LABEL_RETIRED,
};

struct copy {
    struct volume *volume;
    unsigned index; /* The original has 0. */
    char name[RECORD_NAME_SIZE];
    struct storm_disk *disk; /* NULL if the options do not give it. */
    bool is_retired;

    enum copy_state state;
    uint64_t ticket; /* The commit that has this state. */
    uint64_t epoch;  /* Rises whenever what it has done stops counting. */
    bool is_partial, is_whole;
    bool is_barred; /* Partial, and it may hold what the others have lost. */
    struct grains missed;
    struct grains unsound;  /* It may read there what it will never store. */
    uint64_t awaited_flush; /* The first that covers all that it had missed. */
    char reason[REASON_SIZE];

    /* For admit.c. */
    enum {
        ADMISSION_IDLE,
        ADMISSION_CHECKING,
        ADMISSION_PASSED,
        ADMISSION_CONFIRMING,
    } admission;
    uint64_t admission_epoch, admission_deadline;
    bool has_evidence;  /* A landmark that a blank disk would not match. */
    bool differs;       /* It failed its landmarks. */
    bool needs_vetting; /* Partial, and to be made full. */
    bool may_overwrite; /* A person has asked for its rebuild. */
    bool is_refused;    /* reason says why it was not admitted. */
    uint64_t retry_at, trusted_at;
    unsigned failures; /* In a row. */

    /* For parts.c. */
    TAILQ_HEAD(, part) parts; /* Open requests, oldest first. */
    uint64_t load, unit_cost_us, last_read_at;
    bool is_probed;

    /* For growth.c: its size when first seen, or when the volume last grew. */
    uint64_t size_before;

    /* For status.c. */
    enum copy_label label;
    bool is_on_trial; /* Admitted, but the partial data path may refuse it. */
    bool has_news;    /* A reason that deserves an event of its own. */
    uint64_t bytes_total, bytes_repaired, reads;
};

struct witness {
    char name[RECORD_NAME_SIZE];
    struct storm_disk *disk;
};

/* Changes that the copies have made, but perhaps not durably. */
struct unflushed {
    struct grains fresh;    /* Since the counted flush began. */
    struct grains flushing; /* That flush covers these. */
};

enum phase {
    PHASE_IDLE,      /* Before assemble, and after one that opened nothing. */
    PHASE_GATHERING, /* Legs connect, and the records are read. */
    PHASE_CHECKING,  /* The record is loaded, and copies are admitted. */
    PHASE_FILLING,   /* --format makes the first copy. */
    PHASE_OPEN,
    PHASE_STOPPING,
    PHASE_CLOSED,
};

struct volume {
    struct storm_stage *stage;
    const struct storm_run *run;
    enum phase phase;
    bool is_started;
    struct storm_timer *timer;
    uint64_t wake_at;

    /* From the options. */
    uint64_t timeout_ms;
    const char *state_path;
    bool is_selective; /* only= is given. */
    size_t copy_count, witness_count;
    struct copy copies[MAX_COPIES];
    struct witness witnesses[RECORD_WITNESSES];

    struct records *records;
    struct record *record;    /* The draft. */
    uint64_t drop_ticket;     /* The last commit that took a copy's currency. */
    char halted[REASON_SIZE]; /* Why it serves no more, or empty. */

    uint64_t size;
    uint64_t changes; /* Rises whenever a repair under way is void. */
    struct range_lock lock;
    struct pace pace;
    struct grains unreconciled;
    struct grains recent; /* Written of late, and so likely to be again. */
    struct unflushed written, mended;

    /* One flush at a time is counted: the one that `flushing` waits for. */
    struct {
        uint64_t begun, done, wanted;
        uint64_t failed; /* How many, counted or not, the last copy has. */
        uint64_t retry_at;
        bool is_open;
    } flushes;

    /* For the data path. */
    TAILQ_HEAD(, request) held;
    uint64_t round, last_write_end;
    unsigned open_requests, open_mends;
    unsigned next_reader;
    uint64_t probe_at;

    /* For marks.c. */
    struct landmark candidates[CANDIDATES]; /* Unused if the length is 0. */
    unsigned next_candidate;
    uint64_t plant_at;

    /* For settle.c. */
    struct {
        bool is_needed, has_written;
        uint64_t due, trim_due, awaited_flush;
    } settling;

    /* For repair.c. */
    struct {
        uint64_t cursor, retry_at;
        unsigned lanes;
        bool has_failed; /* In this pass over the volume. */
    } repair;

    /* For growth.c. */
    bool owes_answer, is_growing;
    uint64_t growth_ticket;

    bool was_stalled;
};

/* A set of copies has a bit for each. */
#define COPY_BIT(copy) (UINT32_C(1) << (copy)->index)
#define ALL_COPIES UINT32_MAX

#define EACH_COPY(each, volume, set)                                           \
    for (struct copy *each = (volume)->copies;                                 \
         each < (volume)->copies + (volume)->copy_count; each++)               \
        if ((set)&COPY_BIT(each))

struct volume *volume_new(struct storm_stage *stage, storm_callback_fn *advance,
                          void *context);
void volume_free(struct volume *volume);
/* The name is new, and fits. disk may be NULL. */
struct copy *volume_add_copy(struct volume *volume, const char *name,
                             struct storm_disk *disk);
struct copy *volume_find(struct volume *volume, const char *name);
/* Joins the names of a set. They are cut short if they do not fit. */
void volume_name_copies(struct volume *volume, uint32_t set,
                        const char *separator, char *names, size_t size);
/* Whether a retire= option names it. */
bool volume_retires(const struct volume *volume, const char *name);
/* Makes every map fit. */
void volume_set_size(struct volume *volume, uint64_t size);

/* Has advance run after so many milliseconds, or sooner. Ask anew in each. */
void volume_wake(struct volume *volume, uint64_t delay);
/* Whether that time has come. If not, wakes then, unless it is NEVER. */
bool volume_is_time(struct volume *volume, uint64_t when);

uint32_t volume_copies(const struct volume *volume, enum copy_state state);
/* The copies that get every write. */
uint32_t volume_takers(const struct volume *volume);
bool volume_is_read_only(const struct volume *volume);
/* Whether a request may be sent: a copy is trusted, and so are the records. */
bool volume_is_live(const struct volume *volume);
/* Whether a request may be answered. */
bool volume_drops_are_durable(const struct volume *volume);
/* How much a repair or a comparison takes at a time. */
uint64_t volume_piece(const struct volume *volume);

bool copy_is_current(const struct copy *copy);
/* Whether the service deals with its outages: see storm_leg_take. */
bool copy_is_taken(const struct copy *copy);
bool copy_is_connected(const struct copy *copy);
bool copy_misses_all(const struct copy *copy);
uint64_t copy_size(const struct copy *copy);
void copy_explain(struct copy *copy, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Why a copy is not connected. */
const char *copy_absence(const struct copy *copy);

/* Adds to a text, as far as it fits. */
void append_text(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

bool unflushed_is_empty(const struct unflushed *unflushed);
/* Adds all of it to a set. */
void unflushed_add_to(const struct unflushed *unflushed, struct grains *set);
