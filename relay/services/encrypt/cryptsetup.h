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

/* How a slot stretches its passphrase. With neither field, PBKDF2 is timed. */
struct kdf {
    bool is_cheap; /* PBKDF2 at its minimum, for a passphrase that is random. */
    uint64_t argon2_memory; /* Argon2id, in at most so many bytes. */
};

/* A sparse file in memory, and a mapping of it. */
struct image {
    int fd;
    uint8_t *bytes;
    size_t size;
};

int image_open(struct image *image, size_t size, struct storm_error *error);
/* Makes the file at least this long. The mapping stays as it is. */
int image_extend(const struct image *image, uint64_t size,
                 struct storm_error *error);
void image_close(struct image *image);

int cryptsetup_format(const struct image *image, struct passphrase passphrase,
                      struct kdf kdf, const char *sector_size,
                      struct storm_error *error);
int cryptsetup_add_slot(const struct image *image, const struct volume_key *key,
                        struct passphrase added, struct kdf kdf,
                        struct storm_error *error);
int cryptsetup_remove_slot(const struct image *image, unsigned slot,
                           struct storm_error *error);
int cryptsetup_add_token(const struct image *image, char *json,
                         struct storm_error *error);
/* Tries every slot, and fails with EKEYREJECTED if none opens. */
int cryptsetup_unlock(const struct image *image, struct passphrase passphrase,
                      struct volume_key *key, struct storm_error *error);
