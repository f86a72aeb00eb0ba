#include "create.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "slots.h"

static int add_typed_slot(const struct image *image,
                          struct passphrase passphrase, struct kdf kdf,
                          struct storm_error *error)
{
    struct passphrase typed = as_typed(passphrase);
    struct volume_key key;

    if (typed.length == passphrase.length)
        return 0;

    int err = cryptsetup_unlock(image, passphrase, &key, error);
    if (!err)
        err = cryptsetup_add_slot(image, &key, typed, kdf, error);
    explicit_bzero(&key, sizeof key);
    return err;
}

int luks_create(struct storm_disk *disk, struct passphrase passphrase,
                const char *sector_size, struct storm_error *error)
{
    uint64_t size = storm_disk_geometry(disk)->size;
    struct luks luks = {.disk = disk};
    struct kdf kdf;

    if (size % atoi(sector_size))
        return storm_fail(error, EINVAL,
                          "the volume's size is not a multiple of %s, so "
                          "cryptsetup could not open it",
                          sector_size);
    if (size < LUKS_HEADER_SIZE + MIN_DATA_SIZE)
        return storm_fail(error, ENOSPC,
                          "the volume is too small: it needs 17 MiB, of which "
                          "the LUKS2 header takes 16");
    if (choose_kdf(&kdf, passphrase, 2, error) < 0 ||
        image_open(&luks.image, LUKS_HEADER_SIZE + MIN_DATA_SIZE, error) < 0)
        return -error->code;

    int err =
        cryptsetup_format(&luks.image, passphrase, kdf, sector_size, error);
    if (!err)
        err = add_typed_slot(&luks.image, passphrase, kdf, error);
    if (!err)
        err = luks_store(&luks, (struct extent){LUKS_BLOCK, LUKS_HEADER_SIZE},
                         error);
    if (!err)
        err = luks_store(&luks, (struct extent){0, LUKS_BLOCK}, error);
    luks_close(&luks);
    return err;
}
