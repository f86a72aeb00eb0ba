/* Runs the cryptsetup program on a copy of a header that lies in memory, so it
 * can never change a volume. Secrets travel in memory files, never on a
 * command line. Every call blocks. */
#pragma once

#include <storm/service.h>

/* The size of the LUKS2 header that StorM lays down. */
#define LUKS_HEADER_SIZE (16u << 20)
#define VOLUME_KEY_MAX 64

struct passphrase {
    char *bytes;
    size_t length;
};

struct volume_key {
    uint8_t bytes[VOLUME_KEY_MAX];
    size_t length;
};

/* A sparse file in memory, and a mapping of it. */
struct image {
    int fd;
    uint8_t *bytes;
    size_t size;
};

int image_open(struct image *image, size_t size, struct storm_error *error);
void image_close(struct image *image);

/* cheap chooses PBKDF2 at its minimum, for a passphrase that is random. */
int cryptsetup_format(const struct image *image, struct passphrase passphrase,
                      bool cheap, const char *sector_size,
                      struct storm_error *error);
int cryptsetup_add_key(const struct image *image, struct passphrase known,
                       struct passphrase added, bool cheap,
                       struct storm_error *error);
/* Fails with EKEYREJECTED if the passphrase opens no slot. */
int cryptsetup_unlock(const struct image *image, struct passphrase passphrase,
                      struct volume_key *key, struct storm_error *error);
