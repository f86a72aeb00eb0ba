/* A stream cipher: AES-256 in counter mode, counted from the volume's start.
 *
 * NOT FOR REAL DATA. A place on the volume has the same keystream every time
 * it is written, so two versions of a block give away their XOR, and so do two
 * volumes with one key. Use the encrypt service instead.
 *
 * It shows the simplest kind of service: one that rewrites bytes in place, and
 * so runs in both passive and active mode.
 */
#include <endian.h>
#include <errno.h>
#include <gcrypt.h>
#include <stdlib.h>
#include <string.h>

#include <storm/service.h>

#define AES_BLOCK 16
#define KEY_FILE_LIMIT 4096

/* Options show in process lists and in the API, so the key is in a file. */
static int read_key(struct storm_stage *stage, uint8_t key[32],
                    struct storm_error *error)
{
    const char *path = storm_stage_option(stage, "key-file", 0);
    size_t size;
    char *file;

    if (storm_read_file(path, KEY_FILE_LIMIT, &file, &size, error) < 0)
        return -error->code;

    size_t length = size;
    const char *text = storm_trim_text(file, &length);

    gcry_md_hash_buffer(GCRY_MD_SHA256, key, text, length);
    explicit_bzero(file, size);
    free(file);
    return length ? 0 : storm_fail(error, EINVAL, "%s is empty", path);
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    gcry_cipher_hd_t cipher;
    uint8_t key[32];

    if (read_key(stage, key, error) < 0)
        return -error->code;

    gcry_error_t failure =
        gcry_cipher_open(&cipher, GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_CTR, 0);
    if (!failure)
        failure = gcry_cipher_setkey(cipher, key, sizeof key);
    explicit_bzero(key, sizeof key);
    if (failure) {
        gcry_cipher_close(cipher);
        return storm_fail(error, EINVAL, "%s", gcry_strerror(failure));
    }
    *self = cipher;
    return 0;
}

/* XOR undoes itself, so reads and writes are treated alike. */
static void pass(void *cipher, enum storm_op op, uint64_t offset, void *data,
                 size_t length)
{
    uint64_t counter[2] = {0, htobe64(offset / AES_BLOCK)};
    uint8_t skipped[AES_BLOCK] = {0}; /* A run may start within a block. */

    if (gcry_cipher_setctr(cipher, counter, sizeof counter) ||
        gcry_cipher_encrypt(cipher, skipped, offset % AES_BLOCK, NULL, 0) ||
        gcry_cipher_encrypt(cipher, data, length, NULL, 0))
        abort(); /* Rather than let plaintext through. */
}

static void destroy(void *cipher)
{
    gcry_cipher_close(cipher);
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "stream-cipher",
    .description = "AES-CTR by position. An example: not for real data.",
    .options = STORM_OPTIONS({
        .name = "key-file",
        .description = "A file of text, whose SHA-256 is the key",
        .flags = STORM_REQUIRED,
    }),
    .traits = STORM_TRANSFORMS,
    .create = create,
    .pass = pass,
    .destroy = destroy,
};
