#include "luks.h"

#include <blkid.h>
#include <errno.h>
#include <gcrypt.h>
#include <string.h>

#include "rewrite.h"

/* ---- Reading ---- */

static int load_up_to(struct luks *luks, uint64_t end,
                      struct storm_error *error)
{
    if (end <= luks->loaded)
        return 0;
    if (storm_disk_read(luks->disk, luks->loaded,
                        luks->image.bytes + luks->loaded, end - luks->loaded,
                        error) < 0)
        return -error->code;
    luks->loaded = end;
    return 0;
}

/* No byte is read twice, so cryptsetup sees the very header that was parsed. */
static int read_image(void *source, uint64_t offset, void *data, size_t length,
                      struct storm_error *error)
{
    struct luks *luks = source;

    if (load_up_to(luks, offset + length, error) < 0)
        return -error->code;
    memcpy(data, luks->image.bytes + offset, length);
    return 0;
}

int luks_reparse(struct luks *luks, struct storm_error *error)
{
    return luks_header_read(&luks->header, read_image, luks,
                            storm_disk_geometry(luks->disk)->size, error);
}

/* A volume that was put to another use may still have the spare copy. */
static int check_not_reused(const struct luks *luks, struct storm_error *error)
{
    blkid_probe probe = blkid_new_probe();
    const char *name;
    int err = 0;

    if (!probe || blkid_probe_set_device(probe, luks->image.fd, 0, 0) < 0) {
        blkid_free_probe(probe);
        return storm_fail(error, ENOMEM, "cannot examine the volume");
    }
    blkid_probe_enable_partitions(probe, true);
    blkid_probe_filter_superblocks_type(probe, BLKID_FLTR_NOTIN,
                                        (char *[]){"crypto_LUKS", NULL});
    if (blkid_do_fullprobe(probe) == 0 &&
        (blkid_probe_lookup_value(probe, "TYPE", &name, NULL) == 0 ||
         blkid_probe_lookup_value(probe, "PTTYPE", &name, NULL) == 0))
        err = storm_fail(error, EBADMSG,
                         "the LUKS header has been overwritten: the volume has "
                         "the signature of %s",
                         name);
    blkid_free_probe(probe);
    return err;
}

/* cryptsetup takes a file that ends with the header for a damaged volume. */
static int make_room_for_data(const struct image *image,
                              const struct luks_header *header,
                              struct storm_error *error)
{
    return image_extend(image, header->data_offset + MIN_DATA_SIZE, error);
}

int luks_load(struct luks *luks, struct storm_disk *disk,
              struct storm_error *error)
{
    const struct luks_header *header = &luks->header;

    *luks = (struct luks){.disk = disk};
    if (image_open(&luks->image, LUKS_MAX_AREA_END, error) < 0)
        return -error->code;
    if (luks_reparse(luks, error) < 0 ||
        load_up_to(luks, header->slots_end, error) < 0 ||
        make_room_for_data(&luks->image, header, error) < 0 ||
        (header->lacks_magic && check_not_reused(luks, error) < 0)) {
        luks_close(luks);
        return -error->code;
    }
    luks_header_mend(header, luks->image.bytes);
    return 0;
}

void luks_close(struct luks *luks)
{
    image_close(&luks->image);
}

int luks_isolate(const struct luks *luks, unsigned slot, struct image *alone,
                 struct storm_error *error)
{
    const struct luks_header *header = &luks->header;
    const uint8_t *bytes = luks->image.bytes;
    struct extent area = header->slots[slot].area;

    if (image_open(alone, header->slots_end, error) < 0)
        return -error->code;
    if (make_room_for_data(alone, header, error) < 0) {
        image_close(alone);
        return -error->code;
    }
    memcpy(alone->bytes + area.start, bytes + area.start,
           area.end - area.start);
    memcpy(alone->bytes, bytes, header->copy_count * header->copy_size);
    luks_header_isolate(header, alone->bytes, slot);
    return 0;
}

void luks_digest(const struct luks *luks, char digest[LUKS_DIGEST_SIZE])
{
    struct extent extents[LUKS_MAX_SLOTS + 1];
    gcry_buffer_t parts[LUKS_MAX_SLOTS + 1];
    size_t count = luks_header_extents(&luks->header, extents);
    uint8_t hash[32];

    for (size_t i = 0; i < count; i++)
        parts[i] = (gcry_buffer_t){.data = luks->image.bytes + extents[i].start,
                                   .len = extents[i].end - extents[i].start};
    gcry_md_hash_buffers(GCRY_MD_SHA256, 0, hash, parts, count);
    storm_hex_encode(digest, hash, sizeof hash);
}

/* ---- Writing ---- */

int luks_store(const struct luks *luks, struct extent extent,
               struct storm_error *error)
{
    if (storm_disk_write(luks->disk, extent.start,
                         luks->image.bytes + extent.start,
                         extent.end - extent.start, error) < 0)
        return -error->code;
    return storm_disk_flush(luks->disk, error);
}
