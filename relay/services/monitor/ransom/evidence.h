/* The files that look damaged, and those whose new content is still awaited. */
#pragma once

#include <sys/queue.h>

#include <storm/view.h>

#include "content.h"

/* This many damaged files make an incident. */
#define EVIDENCE_ENOUGH 20
#define EVIDENCE_MAX_LISTED 65536

/* The state file holds the values of these two. */
enum signal {
    SIGNAL_RANDOM = 1 << 0,
    SIGNAL_FORMAT = 1 << 1,
    SIGNAL_OVERWRITE = 1 << 2,
    SIGNAL_RENAME = 1 << 3,
    SIGNAL_REPLACE = 1 << 4,
};
#define SIGNAL_COUNT 5

enum proof {
    PROOF_NONE,   /* The file is noted, but does not count. */
    PROOF_NAME,   /* Its new name says so; the content has yet to come. */
    PROOF_SLIGHT, /* A small part turned to noise, or it was doubtful. */
    PROOF_FIRM,
};

struct damage {
    struct storm_file file; /* The one that has the new content. */
    char *filesystem, *path;
    char *new_path; /* NULL if it is the same. */
    unsigned signals;
    enum proof proof;
    int64_t time_ms; /* Wall time of the first sign. */
    bool is_held;    /* The write that does it has not reached the volume. */
    /* It may be damaged. It does not count, but an incident lists it. */
    bool is_doubtful;
    uint64_t round; /* In which it came under doubt or was proved. */

    /* Of a file whose new content is awaited. */
    bool is_awaited;
    enum content original;
    uint64_t old_start; /* If the file itself had the original, else 0. */

    uint64_t expiry; /* By storm_now, for all but firm proof. */
    LIST_ENTRY(damage) by_file;
    TAILQ_ENTRY(damage) link;
};

TAILQ_HEAD(damage_list, damage);
LIST_HEAD(damage_bucket, damage);

struct evidence {
    struct damage_list listed; /* Those with some proof, in the order found. */
    struct damage_list noted;  /* The rest. */
    size_t listed_count, noted_count, bytes;
    uint64_t unlisted; /* Damaged files for which there was no room. */
    unsigned news;     /* How many were listed since its owner last looked. */
    uint64_t round;    /* How often that owner has looked. */
    int64_t latest_ms; /* Of the last proof that was more than slight. */
    bool is_final;     /* There is an incident: nothing leaves the list. */
    bool has_changed;  /* Since it was saved. */

    /* The kinds of activity that were dismissed, as a set of hashes. */
    uint64_t excused;
    int64_t dismissed_ms, excused_ms;

    struct damage_bucket *buckets;
};

int64_t wall_ms(void);

static inline bool same_file(struct storm_file a, struct storm_file b)
{
    return a.inode == b.inode && a.generation == b.generation &&
           a.filesystem == b.filesystem;
}

void evidence_init(struct evidence *evidence);
void evidence_destroy(struct evidence *evidence);

struct damage *evidence_find(const struct evidence *evidence,
                             struct storm_file file);
/* The record of a file, which is made if there is none. NULL if there is no
 * room. new_path may be NULL, and replaces the one that was known. */
struct damage *evidence_note(struct evidence *evidence, struct storm_file file,
                             const char *filesystem, const char *path,
                             const char *new_path);
/* Lists the file, or strengthens its proof, unless such activity is excused.
 * A damage of NULL is only counted. */
void evidence_prove(struct evidence *evidence, struct damage *damage,
                    enum proof proof);
/* The file may be damaged, but nothing can prove it. damage may be NULL. */
void evidence_doubt(struct evidence *evidence, struct damage *damage);
/* There is an incident: lists the doubtful files, now and from now on. */
void evidence_make_final(struct evidence *evidence);
/* The file's new content is harmless. This may free damage. */
void evidence_acquit(struct evidence *evidence, struct damage *damage);
/* The proof was mistaken. Frees damage. */
void evidence_retract(struct evidence *evidence, struct damage *damage);
/* Drops what has waited too long for proof, and all after a quiet day. */
void evidence_age(struct evidence *evidence);
/* Starts that wait anew, after a time in which no content could come. */
void evidence_wait_again(struct evidence *evidence);
/* Forgets every file, and excuses the like of them while that goes on. */
void evidence_dismiss(struct evidence *evidence);

/* Wall time of the first damage, or 0. */
int64_t evidence_earliest_ms(const struct evidence *evidence);
/* The signal that the loss of such content gives, or 0. */
enum signal signal_of_loss(enum content lost);
