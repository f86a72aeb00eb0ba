/* aes-xts-plain64, as dm-crypt applies it to a LUKS data area. */
#pragma once

#include <gcrypt.h>

#include <storm/service.h>

struct xts {
    gcry_cipher_hd_t cipher;
    uint32_t sector_size;
    uint64_t first_tweak;
};

/* Set sector_size and first_tweak too. */
int xts_open(struct xts *xts, const uint8_t *key, size_t key_length,
             struct storm_error *error);
void xts_close(struct xts *xts);

/* offset counts from the start of the data area. Ranges are whole sectors. */
int xts_encrypt(const struct xts *xts, uint64_t offset, uint8_t *sealed,
                const uint8_t *plain, size_t length);
int xts_decrypt(const struct xts *xts, uint64_t offset, uint8_t *data,
                size_t length);
