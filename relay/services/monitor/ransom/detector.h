/* What the two judges, overwrite and replace, share: the view, the evidence,
 * and a ration of reads with which to learn what files held. */
#pragma once

#include "evidence.h"
#include "pairs.h"

struct detector {
    /* The owner fills in these. */
    struct storm_view *view;
    struct storm_disk *disk;
    struct evidence *evidence;
    bool is_thorough; /* Every suspicion is worth a read, whatever it costs. */
    /* Evidence may have been added. If is_ahead, the write that does the damage
     * has yet to go down. */
    void (*judged)(void *context, bool is_ahead);
    void (*idle)(void *context); /* The last open read has ended. */
    void *context;

    unsigned open_reads;
    uint64_t credit, credited_at;
};

/* data is NULL if the read failed. */
typedef void sample_fn(void *context, const uint8_t *data);

/* Each write of the guest's adds a little to the ration. */
void detector_count_write(struct detector *detector);
/* Whether a suspicion may be followed up. */
bool detector_may_sample(struct detector *detector);
/* One is, which uses some of the ration. */
void detector_charge(struct detector *detector);
/* It proved right, so more of them are worth following up. */
void detector_encourage(struct detector *detector);

/* Reads any range of bytes. cause is the request that waits for it, or NULL. */
void detector_sample(struct detector *detector, uint64_t offset, size_t length,
                     const struct storm_io *cause, sample_fn *done,
                     void *context);
/* Reads the first bytes of a file, from the journal if they are still there. */
void detector_sample_head(struct detector *detector, const struct head *head,
                          sample_fn *done, void *context);
/* evidence_note, for a file that the view knows. */
struct damage *detector_note(struct detector *detector, struct storm_file file,
                             const char *path, const char *new_path);
