#include "survey.h"

#include <isa-l/mem_routines.h>

#include "member.h"

#define FIRST_READ 4096

int survey_label(struct member *member, struct label *label)
{
    uint8_t bytes[LABEL_SIZE];
    size_t length = member_geometry(member)->block_size;
    int err = member_do(member, STORM_READ, 0, length, bytes);

    if (err < 0)
        return err;
    return isal_zero_detect(bytes, length) ? pool_label_decode(label, bytes)
                                           : -ENODATA;
}

int survey_write_label(struct member *member, const struct label *label)
{
    uint8_t bytes[LABEL_SIZE];

    pool_label_encode(label, bytes);

    int err = member_do(member, STORM_WRITE, 0, sizeof bytes, bytes);
    if (err == 0) {
        member->label = *label;
        member->survey.has_label = true;
    }
    return err;
}

/* Fails as survey_label. The caller frees *bytes. */
static int read_super(struct member *member, unsigned copy, uint8_t **bytes)
{
    uint8_t first[FIRST_READ];
    int err =
        member_do(member, STORM_READ, SUPER_OFFSET(copy), FIRST_READ, first);

    if (err < 0)
        return err;
    if (!super_length(first))
        return isal_zero_detect(first, FIRST_READ) ? -EBADMSG : -ENODATA;

    size_t length = roundup(super_length(first), FIRST_READ);
    *bytes = memcpy(storm_allocate(length), first, FIRST_READ);
    if (length == FIRST_READ)
        return 0;
    return member_do(member, STORM_READ, SUPER_OFFSET(copy) + FIRST_READ,
                     length - FIRST_READ, *bytes + FIRST_READ);
}

/* A superblock counts only if it was written for the badge in the label. */
static int survey_super(struct member *member, unsigned copy,
                        struct survey *survey)
{
    struct table table;
    struct badge badge;
    uint8_t *bytes = NULL;
    int err =
        read_super(member, copy, &bytes) ?: super_decode(&table, &badge, bytes);

    if (err < 0 ||
        (survey->has_label && !badge_is_same(&badge, &survey->label.badge)) ||
        !stamp_is_before(survey->stamp, table.stamp)) {
        free(bytes);
        return err;
    }
    free(survey->super);
    survey->super = bytes;
    survey->stamp = table.stamp;
    survey->is_unclean = !table.is_clean;
    survey->parity = table.shape.parity;
    survey->label.badge = badge;
    survey->has_badge = true;
    survey->worse_copy = !copy;
    return 0;
}

void survey_forget(struct survey *survey)
{
    free(survey->super);
    *survey = (struct survey){0};
}

/* One bad sector is damage, which the other two parts make up for. */
static int survey_parts(struct member *member, struct survey *survey)
{
    unsigned empty = 0, unreadable = 0;

    for (unsigned part = 0; part <= SUPER_COPIES; part++) {
        int err = part ? survey_super(member, part - 1, survey)
                       : survey_label(member, &survey->label);

        if (part == 0 && err < 0)
            survey->label = (struct label){0};
        else if (part == 0)
            survey->has_badge = survey->has_label = true;
        survey->is_label_unread |= part == 0 && err == -EIO;
        survey->is_later_format |= err == -ENOTSUP && !survey->has_label;
        empty += err == -ENODATA;
        unreadable += err == -EIO;
        if (err < 0 && err != -ENOTSUP && err != -ENODATA && err != -EIO &&
            err != -EBADMSG)
            return err;
    }
    survey->has_bad_sector = unreadable;
    survey->is_empty = empty > SUPER_COPIES;
    return unreadable && !survey->has_badge ? -EIO : 0;
}

int survey_member(struct member *member)
{
    struct survey survey = {0};
    uint64_t epoch = member->epoch;
    int err = member_geometry(member)->size < RING_OFFSET
                  ? 0
                  : survey_parts(member, &survey);

    if (err < 0) {
        survey_forget(&survey);
        if (member->epoch == epoch)
            member_fail(member, "to read", err);
        return err;
    }
    survey_forget(&member->survey);
    member->survey = survey;
    member->worse_copy = survey.worse_copy;
    member->was_tried = true;
    member_unseat(member, STANDING_SURVEYED);
    return 0;
}

int survey_is_blank(struct member *member)
{
    uint64_t size = member_geometry(member)->size;
    uint8_t *piece = storm_allocate(MIN(size, MIB));
    int result = 1;

    for (uint64_t at = 0; at < size && result > 0; at += MIB) {
        if (at == BLANK_END_SIZE)
            at = MAX(at, size - BLANK_END_SIZE);

        size_t length = MIN(size - at, MIB);
        result = member_do(member, STORM_READ, at, length, piece)
                     ?: !isal_zero_detect(piece, length);
    }
    free(piece);
    return result;
}
