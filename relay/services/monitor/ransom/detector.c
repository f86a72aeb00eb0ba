#include "detector.h"

#include <stdlib.h>
#include <sys/param.h>

/* The ration is counted in writes: 64 of them pay for a sample, and so does
 * the passing of 64 milliseconds. */
#define SAMPLE_COST 64
#define MAX_CREDIT (256 * SAMPLE_COST)
#define REWARD (8 * SAMPLE_COST)

void detector_count_write(struct detector *detector)
{
    detector->credit++;
}

bool detector_may_sample(struct detector *detector)
{
    uint64_t earned = storm_now() - detector->credited_at;

    detector->credit = MIN(detector->credit + earned, MAX_CREDIT);
    detector->credited_at += earned;
    return detector->is_thorough || detector->evidence->is_final ||
           detector->credit >= SAMPLE_COST;
}

void detector_charge(struct detector *detector)
{
    detector->credit -= MIN(detector->credit, SAMPLE_COST);
}

void detector_encourage(struct detector *detector)
{
    detector->credit += REWARD;
}

struct sample {
    struct detector *detector;
    size_t skip;
    sample_fn *done;
    void *context;
};

static void sampled(void *context, struct storm_io *io, int err)
{
    struct sample *sample = context;
    struct detector *detector = sample->detector;

    sample->done(sample->context,
                 err < 0 ? NULL : (uint8_t *)io->data + sample->skip);
    storm_io_free(io);
    free(sample);
    if (--detector->open_reads == 0)
        detector->idle(detector->context);
}

void detector_sample(struct detector *detector, uint64_t offset, size_t length,
                     const struct storm_io *cause, sample_fn *done,
                     void *context)
{
    size_t block_size = storm_disk_geometry(detector->disk)->block_size;
    size_t skip = offset % block_size;
    struct sample *sample = storm_allocate(sizeof *sample);
    struct storm_io *io = storm_io_new(
        STORM_READ, offset - skip, roundup(skip + length, block_size), NULL);

    *sample = (struct sample){detector, skip, done, context};
    if (cause)
        storm_io_tie(io, cause);
    detector->open_reads++;
    storm_io_submit(detector->disk, io, sampled, sample);
}

void detector_sample_head(struct detector *detector, const struct head *head,
                          sample_fn *done, void *context)
{
    detector_sample(detector, storm_view_current(detector->view, head->start),
                    MIN(head->size, CONTENT_SAMPLE), NULL, done, context);
}

struct damage *detector_note(struct detector *detector, struct storm_file file,
                             const char *path, const char *new_path)
{
    const char *filesystem =
        storm_view_filesystem(detector->view, file.filesystem);

    return evidence_note(detector->evidence, file,
                         filesystem ? filesystem : "volume", path, new_path);
}
