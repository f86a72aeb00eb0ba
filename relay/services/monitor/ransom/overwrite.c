#include "overwrite.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

/* A file is looked at so many times in each period, and so is its head. */
#define LOOKS 8
#define PERIOD_MS 10000
/* How much of one write to one file is looked at. */
#define LONGEST_PIECE (128 << 10)
/* Noise in less of a file than this, away from its head, is slight proof:
 * databases store compressed values in pages that once held text. */
#define FIRM_SHARE 16

/* The part of a write that goes to one file, and may be noise. */
struct piece {
    struct storm_file file;
    size_t at, length; /* Within the write. */
    uint64_t file_offset;
    enum proof proof; /* What it would be. */
};

struct suspicion {
    struct overwrite *overwrite;
    const uint8_t *data;
    struct storm_io *io; /* NULL if the data is in the commit under review. */
    size_t count;
    struct piece pieces[];
};

/* ---- Once the old content is known ---- */

static void record(struct detector *detector, const struct piece *piece,
                   enum content lost)
{
    char path[STORM_PATH_ROOM];

    if (storm_view_path(detector->view, piece->file, 0, path, sizeof path) < 0)
        return; /* It is open but has no name, so nobody will miss it. */

    struct damage *damage = detector_note(detector, piece->file, path, NULL);
    if (damage)
        damage->signals |= SIGNAL_OVERWRITE | signal_of_loss(lost);
    if (content_has_meaning(lost)) {
        evidence_prove(detector->evidence, damage, piece->proof);
        detector_encourage(detector);
    } else {
        evidence_doubt(detector->evidence, damage);
    }
}

static void end_review(struct overwrite *overwrite)
{
    if (--overwrite->open == 0)
        overwrite->reviewed(overwrite->context);
}

static void compare(void *context, const uint8_t *old)
{
    struct suspicion *suspicion = context;
    struct detector *detector = suspicion->overwrite->detector;
    const uint8_t *new = suspicion->data;

    for (size_t i = 0; old && i < suspicion->count; i++) {
        const struct piece *piece = &suspicion->pieces[i];
        enum content lost =
            content_lost(old + (piece->at - suspicion->pieces[0].at),
                         new + piece->at, piece->length, piece->file_offset);

        if (content_has_meaning(lost) || (lost && piece->proof == PROOF_FIRM))
            record(detector, piece, lost);
    }
    if (suspicion->io) {
        detector->judged(detector->context, true);
        storm_view_submit(detector->view, suspicion->io);
    } else {
        end_review(suspicion->overwrite);
    }
    free(suspicion);
}

/* ---- Choosing what to compare ---- */

static bool may_look(struct overwrite *overwrite,
                     const struct storm_place *place)
{
    struct storm_file file = place->file;
    struct recent *recent = &overwrite->recent[file.inode % OVERWRITE_RECENT];
    uint8_t *looks = &recent->looks[place->file_offset == 0];

    if (!same_file(recent->file, file) || recent->until <= storm_now())
        *recent = (struct recent){file, {0}, storm_now() + PERIOD_MS};
    if (*looks == LOOKS)
        return false;
    ++*looks;
    return true;
}

/* Completes a piece, of which at and length are set, if it is worth a read. */
static bool is_suspect(struct overwrite *overwrite,
                       const struct storm_place *place, const uint8_t *data,
                       struct piece *piece)
{
    struct detector *detector = overwrite->detector;
    struct storm_file_info info;

    if (place->use != STORM_USE_DATA || place->unwritten ||
        !detector_may_sample(detector) || !may_look(overwrite, place) ||
        storm_view_stat(detector->view, place->file, &info) < 0 ||
        !S_ISREG(info.mode) || info.size <= place->file_offset)
        return false;

    const struct damage *known = evidence_find(detector->evidence, place->file);
    uint64_t length = MIN(piece->length, info.size - place->file_offset);

    piece->file = place->file;
    piece->length = MIN(length, LONGEST_PIECE);
    piece->file_offset = place->file_offset;
    piece->proof = !piece->file_offset || length >= info.size / FIRM_SHARE
                       ? PROOF_FIRM
                       : PROOF_SLIGHT;
    return (!known || known->proof < piece->proof) &&
           content_may_hold_noise(data + piece->at, piece->length);
}

/* The pieces of a write that are worth a read, or NULL if there are none. */
static struct suspicion *suspect(struct overwrite *overwrite, uint64_t offset,
                                 const uint8_t *data, size_t length,
                                 struct storm_io *io)
{
    struct storm_view *view = overwrite->detector->view;
    struct suspicion *suspicion = NULL;
    struct storm_place place;

    for (size_t at = 0; at < length; at += place.length) {
        storm_view_locate(view, offset + at, &place);
        place.length = MIN(MAX(place.length, 512), length - at);

        struct piece piece = {.at = at, .length = place.length};
        /* What the journal takes home was judged with its commit. */
        if (!is_suspect(overwrite, &place, data, &piece) ||
            (io && storm_view_current(view, offset + at) != offset + at))
            continue;
        if (!suspicion) {
            /* A file system's blocks, and so the pieces, are whole sectors. */
            suspicion =
                storm_allocate(sizeof *suspicion + length / 512 * sizeof piece);
            *suspicion = (struct suspicion){overwrite, data, io, 0};
        }
        suspicion->pieces[suspicion->count++] = piece;
        detector_charge(overwrite->detector);
    }
    return suspicion;
}

static void read_old(struct suspicion *suspicion, uint64_t offset)
{
    const struct piece *first = suspicion->pieces;
    const struct piece *last = first + suspicion->count - 1;

    detector_sample(suspicion->overwrite->detector, offset + first->at,
                    last->at + last->length - first->at, suspicion->io, compare,
                    suspicion);
}

void overwrite_submit(struct overwrite *overwrite, struct storm_io *io)
{
    struct suspicion *suspicion =
        suspect(overwrite, io->offset, io->data, io->length, io);

    detector_count_write(overwrite->detector);
    if (suspicion)
        read_old(suspicion, io->offset);
    else
        storm_view_submit(overwrite->detector->view, io);
}

static int review_block(void *context, uint64_t offset, const void *data,
                        size_t length)
{
    struct overwrite *overwrite = context;
    struct suspicion *suspicion =
        suspect(overwrite, offset, data, length, NULL);

    if (suspicion) {
        overwrite->open++;
        read_old(suspicion, offset);
    }
    return 0;
}

void overwrite_review(struct overwrite *overwrite, storm_callback_fn *reviewed,
                      void *context)
{
    overwrite->open = 1;
    overwrite->reviewed = reviewed;
    overwrite->context = context;
    storm_view_carried(overwrite->detector->view, review_block, overwrite);
    end_review(overwrite);
}
