#include "luks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_BLOCK 4096
#define MIN_DATA_SIZE (1u << 20)
#define GENERATED_LENGTH 64

static struct passphrase as_typed(struct passphrase saved)
{
    struct passphrase typed = saved;

    typed.bytes = storm_trim_text(typed.bytes, &typed.length);
    return typed.length ? typed : saved;
}

/* StorM's own passphrases are 256 random bits, in lower-case hex. */
static bool looks_generated(struct passphrase passphrase)
{
    for (size_t i = 0; i < passphrase.length; i++)
        if (!memchr("0123456789abcdef", passphrase.bytes[i], 16))
            return false;
    return passphrase.length == GENERATED_LENGTH;
}

static int write_header(struct storm_disk *disk, const uint8_t *bytes,
                        struct storm_error *error)
{
    if (storm_disk_write(disk, FIRST_BLOCK, bytes + FIRST_BLOCK,
                         LUKS_HEADER_SIZE - FIRST_BLOCK, error) < 0 ||
        storm_disk_flush(disk, error) < 0 ||
        storm_disk_write(disk, 0, bytes, FIRST_BLOCK, error) < 0)
        return -error->code;
    return storm_disk_flush(disk, error);
}

int luks_format(struct storm_disk *disk, struct passphrase passphrase,
                const char *sector_size, struct storm_error *error)
{
    struct passphrase typed = as_typed(passphrase);
    bool cheap = looks_generated(typed);
    uint64_t size = storm_disk_geometry(disk)->size;
    struct image image;

    if (size % atoi(sector_size))
        return storm_fail(error, EINVAL,
                          "the volume's size is not a multiple of %s, so "
                          "cryptsetup could not open it",
                          sector_size);
    if (size < LUKS_HEADER_SIZE + MIN_DATA_SIZE)
        return storm_fail(error, ENOSPC,
                          "the volume is too small: it needs 17 MiB, of which "
                          "the LUKS2 header takes 16");
    if (image_open(&image, LUKS_HEADER_SIZE + MIN_DATA_SIZE, error) < 0)
        return -error->code;

    int err = cryptsetup_format(&image, passphrase, cheap, sector_size, error);
    if (!err && typed.length != passphrase.length)
        err = cryptsetup_add_key(&image, passphrase, typed, cheap, error);
    if (!err)
        err = write_header(disk, image.bytes, error);
    image_close(&image);
    return err;
}

static int read_disk(void *disk, uint64_t offset, void *data, size_t length,
                     struct storm_error *error)
{
    return storm_disk_read(disk, offset, data, length, error);
}

int luks_unlock(struct storm_disk *disk, struct passphrase passphrase,
                struct luks_header *header, struct volume_key *key,
                struct storm_error *error)
{
    struct passphrase typed = as_typed(passphrase);
    struct image image;

    if (luks_header_read(header, read_disk, disk,
                         storm_disk_geometry(disk)->size, error) < 0 ||
        image_open(&image, header->data_offset + MIN_DATA_SIZE, error) < 0)
        return -error->code;

    int err = storm_disk_read(disk, 0, image.bytes, header->slots_end, error);
    if (!err)
        err = cryptsetup_unlock(&image, passphrase, key, error);
    if (err == -EKEYREJECTED && typed.length != passphrase.length)
        err = cryptsetup_unlock(&image, typed, key, error);
    image_close(&image);
    return err;
}
