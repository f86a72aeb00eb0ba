#include "overwrite.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

/* A file is looked at so many times in each period. */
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
    bool is_head;
    enum proof proof; /* What it would be. */
};

struct suspicion {
    struct detector *detector;
    struct storm_io *io;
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
    evidence_prove(detector->evidence, damage, piece->proof);
    detector_encourage(detector);
}

static void compare(void *context, const uint8_t *old)
{
    struct suspicion *suspicion = context;
    struct detector *detector = suspicion->detector;
    const uint8_t *new = suspicion->io->data;

    for (size_t i = 0; old && i < suspicion->count; i++) {
        const struct piece *piece = &suspicion->pieces[i];
        enum content lost =
            content_lost(old + (piece->at - suspicion->pieces[0].at),
                         new + piece->at, piece->length, piece->is_head);

        if (content_has_meaning(lost))
            record(detector, piece, lost);
    }
    detector->judged(detector->context, true);
    storm_view_submit(detector->view, suspicion->io);
    free(suspicion);
}

/* ---- Choosing what to compare ---- */

static bool may_look(struct overwrite *overwrite, struct storm_file file)
{
    struct recent *recent = &overwrite->recent[file.inode % OVERWRITE_RECENT];

    if (!same_file(recent->file, file) || recent->until <= storm_now())
        *recent = (struct recent){file, 0, storm_now() + PERIOD_MS};
    if (recent->looks == LOOKS)
        return false;
    recent->looks++;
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
        !may_look(overwrite, place->file) ||
        storm_view_stat(detector->view, place->file, &info) < 0 ||
        !S_ISREG(info.mode) || info.size <= place->file_offset)
        return false;

    const struct damage *known = evidence_find(detector->evidence, place->file);
    uint64_t length = MIN(piece->length, info.size - place->file_offset);

    piece->file = place->file;
    piece->length = MIN(length, LONGEST_PIECE);
    piece->is_head = place->file_offset == 0;
    piece->proof = piece->is_head || length >= info.size / FIRM_SHARE
                       ? PROOF_FIRM
                       : PROOF_SLIGHT;
    return (!known || known->proof < piece->proof) &&
           content_may_hold_noise(data + piece->at, piece->length) &&
           detector_may_sample(detector);
}

static struct suspicion *suspicion_new(struct detector *detector,
                                       struct storm_io *io)
{
    /* A file system's blocks, and so the pieces, are whole sectors. */
    struct suspicion *suspicion = storm_allocate(
        sizeof *suspicion + io->length / 512 * sizeof *suspicion->pieces);

    *suspicion = (struct suspicion){.detector = detector, .io = io};
    return suspicion;
}

void overwrite_submit(struct overwrite *overwrite, struct storm_io *io)
{
    struct detector *detector = overwrite->detector;
    struct suspicion *suspicion = NULL;
    struct storm_place place;

    detector_count_write(detector);
    for (size_t at = 0; at < io->length; at += place.length) {
        storm_view_locate(detector->view, io->offset + at, &place);
        place.length = MIN(MAX(place.length, 512), io->length - at);

        struct piece piece = {.at = at, .length = place.length};
        if (!is_suspect(overwrite, &place, io->data, &piece))
            continue;
        if (!suspicion)
            suspicion = suspicion_new(detector, io);
        suspicion->pieces[suspicion->count++] = piece;
    }
    if (!suspicion) {
        storm_view_submit(detector->view, io);
        return;
    }

    const struct piece *first = suspicion->pieces;
    const struct piece *last = first + suspicion->count - 1;
    detector_sample(detector, io->offset + first->at,
                    last->at + last->length - first->at, io, compare,
                    suspicion);
}
