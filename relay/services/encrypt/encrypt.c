/* The encrypt service: a LUKS volume below, its plaintext above. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "create.h"
#include "keeper.h"
#include "slots.h"
#include "xts.h"

/* cryptsetup's own limit. */
#define KEY_FILE_LIMIT (8u << 20)

struct encrypt {
    struct storm_stage *stage;
    struct storm_disk *below;
    struct passphrase passphrase; /* Only until the volume is open. */
    struct luks_header header;
    struct xts xts;
    struct keeper keeper;
};

/* One request on its way down. */
struct pending {
    struct encrypt *encrypt;
    struct storm_io *io;
};

static const char *option(const struct encrypt *encrypt, const char *name)
{
    return storm_stage_option(encrypt->stage, name, 0);
}

static void encrypt_destroy(void *self)
{
    struct encrypt *encrypt = self;

    passphrase_forget(&encrypt->passphrase);
    xts_close(&encrypt->xts);
    explicit_bzero(&encrypt->keeper.key, sizeof encrypt->keeper.key);
    free(encrypt);
}

static int load_passphrase(struct encrypt *encrypt, struct storm_error *error)
{
    struct passphrase *passphrase = &encrypt->passphrase;
    const char *path = option(encrypt, "key-file");
    const void *key = storm_stage_key(encrypt->stage, &passphrase->length);

    if (key && path)
        return storm_fail(error, EINVAL,
                          "a key came over the control socket, and key-file "
                          "names another");
    if (key) {
        passphrase->bytes =
            memcpy(storm_allocate(passphrase->length), key, passphrase->length);
        return 0;
    }
    if (!path)
        return storm_fail(error, EINVAL, "the option key-file is required");
    if (storm_read_file(path, KEY_FILE_LIMIT, &passphrase->bytes,
                        &passphrase->length, error) < 0)
        return -error->code;

    size_t typed = passphrase->length;
    storm_trim_text(passphrase->bytes, &typed);
    return typed ? 0 : storm_fail(error, EINVAL, "%s is empty", path);
}

static int encrypt_create(struct storm_stage *stage, void **self,
                          struct storm_error *error)
{
    struct encrypt *encrypt = storm_allocate(sizeof *encrypt);

    *encrypt = (struct encrypt){
        .stage = stage,
        .below = storm_stage_below(stage),
        .keeper.stage = stage,
    };
    if (load_passphrase(encrypt, error) < 0) {
        encrypt_destroy(encrypt);
        return -error->code;
    }
    *self = encrypt;
    return 0;
}

static int encrypt_format(void *self, struct storm_error *error)
{
    struct encrypt *encrypt = self;

    return luks_create(encrypt->below, encrypt->passphrase,
                       option(encrypt, "sector-size"), error);
}

static uint64_t data_size(const struct encrypt *encrypt)
{
    const struct luks_header *header = &encrypt->header;

    if (header->data_size)
        return header->data_size;
    return storm_disk_geometry(encrypt->below)->size - header->data_offset;
}

static int unlock(struct encrypt *encrypt, struct storm_error *error)
{
    struct volume_key *key = &encrypt->keeper.key;
    struct luks luks;

    if (luks_load(&luks, encrypt->below, error) < 0)
        return -error->code;

    int slot = slots_unlock(&luks, encrypt->passphrase, key, error);
    encrypt->header = luks.header;
    luks_digest(&luks, encrypt->keeper.digest);
    luks_close(&luks);
    return slot < 0 ? slot
                    : xts_open(&encrypt->xts, key->bytes, key->length, error);
}

static int encrypt_open(void *self, struct storm_geometry *exported,
                        struct storm_error *error)
{
    struct encrypt *encrypt = self;
    struct luks_header *header = &encrypt->header;
    int err = unlock(encrypt, error);

    passphrase_forget(&encrypt->passphrase);
    if (err < 0)
        return err;
    if (header->data_offset % exported->block_size)
        return storm_fail(error, ENOTSUP,
                          "the LUKS data does not start on a block boundary");

    storm_stage_keep_order(encrypt->stage, header->data_offset);
    encrypt->xts.sector_size = header->sector_size;
    encrypt->xts.first_tweak = header->first_tweak;
    exported->block_size = MAX(exported->block_size, header->sector_size);
    exported->size = data_size(encrypt);
    exported->size -= exported->size % exported->block_size;
    /* Discards show the storage which blocks are in use. */
    if (strcmp(option(encrypt, "discard"), "on"))
        exported->flags &= ~STORM_CAN_DISCARD;
    if (header->bad_copy >= 0)
        storm_stage_event(
            encrypt->stage, STORM_WARNING, "header-damaged",
            STORM_FIELDS(STORM_TEXT(
                "reason",
                "one copy of the LUKS header is damaged or "
                "out of date; the next change of passphrase mends it, as does "
                "\"cryptsetup repair\"")));
    return 0;
}

static void returned(void *context, struct storm_io *clone, int err)
{
    struct pending *pending = context;
    struct storm_io *io = pending->io;

    if (err == 0 && io->op == STORM_READ)
        err = xts_decrypt(&pending->encrypt->xts, io->offset, io->data,
                          io->length);
    storm_io_free(clone);
    free(pending);
    storm_io_complete(io, err);
}

static void encrypt_submit(void *self, struct storm_io *io)
{
    struct encrypt *encrypt = self;

    if (io->op == STORM_FLUSH) {
        storm_io_forward(encrypt->below, io);
        return;
    }

    /* A write is not sealed in place: its data belongs to those above. */
    struct storm_io *clone = storm_io_clone(io, io->op == STORM_WRITE);
    struct pending *pending = storm_allocate(sizeof *pending);
    int err = io->op == STORM_WRITE
                  ? xts_encrypt(&encrypt->xts, io->offset, clone->data,
                                io->data, io->length)
                  : 0;

    *pending = (struct pending){encrypt, io};
    storm_io_tie(clone, io);
    clone->offset += encrypt->header.data_offset;
    if (err < 0)
        returned(pending, clone, err);
    else
        storm_io_submit(encrypt->below, clone, returned, pending);
}

static void encrypt_resize(void *self)
{
    struct encrypt *encrypt = self;

    storm_stage_grow(encrypt->stage, data_size(encrypt));
}

static void encrypt_status(void *self, struct storm_report *report)
{
    const struct encrypt *encrypt = self;
    const struct luks_header *header = &encrypt->header;

    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("luks_version", header->version),
                     STORM_TEXT("uuid", header->uuid),
                     STORM_NUMBER("sector_size", header->sector_size),
                     STORM_NUMBER("data_offset", header->data_offset),
                     STORM_TEXT("header_digest", encrypt->keeper.digest)));
}

static int encrypt_command(void *self, const char *action, const char *argument,
                           struct storm_report *report,
                           struct storm_error *error)
{
    struct encrypt *encrypt = self;

    return keeper_command(&encrypt->keeper, action, argument, report, error);
}

static void encrypt_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct encrypt *encrypt = self;

    keeper_quiesce(&encrypt->keeper, done, context);
}

const struct storm_service storm_encrypt = {
    .abi_major = STORM_ABI_MAJOR,
    .size = sizeof(struct storm_service),
    .name = "encrypt",
    .traits = STORM_TRANSFORMS,
    .options =
        (const struct storm_option[]){
            {.name = "key-file"},
            {.name = "discard", .choices = "on|off", .fallback = "off"},
            {.name = "sector-size", .choices = "512|4096", .fallback = "512"},
            {0},
        },
    /* Not STORM_ZERO: zeroes must be encrypted like any other data. */
    .ops = STORM_BASIC_OPS | STORM_OP_BIT(STORM_DISCARD) |
           STORM_OP_BIT(STORM_CLASSIFY),
    .create = encrypt_create,
    .format = encrypt_format,
    .open = encrypt_open,
    .submit = encrypt_submit,
    .resize = encrypt_resize,
    .quiesce = encrypt_quiesce,
    .status = encrypt_status,
    .command = encrypt_command,
    .destroy = encrypt_destroy,
};
