#include "xts.h"

#include <endian.h>
#include <errno.h>

typedef __typeof__(gcry_cipher_encrypt) cipher_fn;

int xts_open(struct xts *xts, const uint8_t *key, size_t key_length,
             struct storm_error *error)
{
    /* An XTS key is two AES keys. */
    int algorithm = key_length == 32   ? GCRY_CIPHER_AES128
                    : key_length == 48 ? GCRY_CIPHER_AES192
                                       : GCRY_CIPHER_AES256;
    gcry_error_t failure =
        gcry_cipher_open(&xts->cipher, algorithm, GCRY_CIPHER_MODE_XTS, 0);

    if (!failure)
        failure = gcry_cipher_setkey(xts->cipher, key, key_length);
    if (failure)
        return storm_fail(error, ENOTSUP, "cannot set up AES-XTS: %s",
                          gcry_strerror(failure));
    return 0;
}

void xts_close(struct xts *xts)
{
    gcry_cipher_close(xts->cipher);
}

static int transform(const struct xts *xts, cipher_fn *apply, uint64_t offset,
                     uint8_t *out, const uint8_t *in, size_t length)
{
    size_t size = xts->sector_size;

    for (size_t done = 0; done < length; done += size) {
        /* The tweak counts 512-byte units, whatever the sector size. */
        uint64_t tweak[2] = {htole64(xts->first_tweak + (offset + done) / 512)};

        if (gcry_cipher_setiv(xts->cipher, tweak, sizeof tweak) ||
            apply(xts->cipher, out + done, size, in + done, size))
            return -EIO;
    }
    return 0;
}

int xts_encrypt(const struct xts *xts, uint64_t offset, uint8_t *sealed,
                const uint8_t *plain, size_t length)
{
    return transform(xts, gcry_cipher_encrypt, offset, sealed, plain, length);
}

int xts_decrypt(const struct xts *xts, uint64_t offset, uint8_t *data,
                size_t length)
{
    return transform(xts, gcry_cipher_decrypt, offset, data, data, length);
}
