#include "volume.h"

#include <gcrypt.h>
#include <sys/random.h>

/* A volume is blank when this much at each end is zero, as for any format. */
#define END_SIZE (16 * MIB)

static bool is_all_zero(const uint8_t *bytes, size_t length)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, length - 1);
}

static uint64_t size_of(const struct log *log)
{
    return storm_disk_geometry(log->config.leg)->size;
}

struct storm_footing volume_identity(const struct log *log)
{
    const char *name = log->config.volume;
    struct storm_footing identity;

    storm_stage_identify(log->config.stage, &identity);
    if (name)
        gcry_md_hash_buffer(GCRY_MD_SHA256, identity.volume, name,
                            strlen(name));
    return identity;
}

/* ---- Checks ---- */

int volume_check(const struct log *log, struct storm_error *error)
{
    if (storm_leg_is_same(log->config.leg, log->run->backend))
        return storm_fail(error, EINVAL,
                          "log= names the volume itself; it needs one of its "
                          "own");
    if (size_of(log) < LEAST_LOG)
        return storm_fail(error, ENOSPC,
                          "the log's volume is too small: it needs %u KiB",
                          LEAST_LOG / KIB);
    return 0;
}

int volume_check_header(const struct log *log, const struct header *header,
                        struct storm_error *error)
{
    if (RING_OFFSET + header->ring_size > size_of(log))
        return storm_fail(error, EBADMSG,
                          "the log's volume is smaller than when it was "
                          "formatted");
    return 0;
}

static bool is_unused(const struct header *header)
{
    return is_all_zero(header->identity.volume, sizeof header->identity.volume);
}

int volume_check_owner(const struct log *log, const struct header *header,
                       struct storm_error *error)
{
    struct storm_footing own = volume_identity(log);

    if (!is_unused(header) &&
        memcmp(header->identity.volume, own.volume, sizeof own.volume))
        return storm_fail(error, EXDEV,
                          "the log belongs to another volume; if this one was "
                          "only moved or renamed, give adopt-log=yes once");
    return 0;
}

/* ---- Formatting and erasing ---- */

static int read_header(struct log *log, struct header *header,
                       struct storm_error *error)
{
    uint8_t copies[RING_OFFSET];

    return storm_disk_read(log->config.leg, 0, copies, sizeof copies, error)
               ?: header_decode(header, copies, error);
}

static int check_blank(struct log *log, struct storm_error *error)
{
    uint64_t size = size_of(log), length = MIN(size, END_SIZE);
    uint8_t *bytes = storm_allocate(length);
    int err = 0;

    for (int end = 0; end < 2 && !err; end++) {
        err = storm_disk_read(log->config.leg, end * (size - length), bytes,
                              length, error);
        if (!err && !is_all_zero(bytes, length))
            err = storm_fail(error, EEXIST,
                             "the log's volume is not blank; formatting would "
                             "destroy what it holds, and needs --force");
    }
    free(bytes);
    return err;
}

static int check_expendable(struct log *log, struct storm_error *error)
{
    struct header header;

    if (read_header(log, &header, error) < 0)
        return check_blank(log, error);
    if (!is_unused(&header))
        return storm_fail(error, EEXIST,
                          "the log has been used, and may hold writes; "
                          "formatting would destroy them, and needs --force");
    return 0;
}

static int about_log(int err, struct storm_error *error)
{
    return err < 0 ? storm_fail(error, -err, "log: %s", error->message) : 0;
}

int volume_format(struct log *log, struct storm_error *error)
{
    struct storm_disk *leg = log->config.leg;
    uint8_t copies[RING_OFFSET] = {0};
    struct header header = {0};

    if (volume_check(log, error) < 0 ||
        (!(log->run->flags & STORM_FORCED) && check_expendable(log, error) < 0))
        return -error->code;
    /* So no record of an earlier log counts. */
    if (getrandom(&header.id, sizeof header.id, 0) < 0)
        abort();
    header.ring_size =
        MIN(MOST_RING, (size_of(log) - RING_OFFSET) / LOG_BLOCK * LOG_BLOCK);
    header_encode(&header, copies);
    return about_log(storm_disk_write(leg, 0, copies, sizeof copies, error)
                         ?: storm_disk_flush(leg, error),
                     error);
}

/* The header goes last, so that an erase that is cut short can be run again. */
int log_erase(struct log *log, struct storm_error *error)
{
    struct storm_disk *leg = log->config.leg;
    struct header header;
    int err = volume_check(log, error) ?: read_header(log, &header, error);

    if (err < 0)
        return err == -ENODATA ? 0 : err;
    if (volume_check_header(log, &header, error) < 0 ||
        (!log->config.is_adopted &&
         volume_check_owner(log, &header, error) < 0))
        return -error->code;
    return about_log(
        storm_disk_zero(leg, RING_OFFSET, header.ring_size, error)
            ?: storm_disk_flush(leg, error)
                   ?: storm_disk_zero(leg, 0, RING_OFFSET, error)
                          ?: storm_disk_flush(leg, error),
        error);
}
