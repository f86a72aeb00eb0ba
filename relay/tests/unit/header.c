/* A mangled LUKS2 header is refused, or gives a layout that fits the volume. */
#include "header.h"

#include <gcrypt.h>

#include "check.h"
#include "core/bytes.h"

#define COPY_SIZE 16384
#define VOLUME_SIZE 65536

static const char metadata[] =
    "{\"keyslots\":{\"0\":{\"area\":{\"offset\":\"32768\",\"size\":\"4096\"}}},"
    "\"segments\":{\"0\":{\"offset\":\"40960\",\"size\":\"08192\","
    "\"iv_tweak\":\"7\",\"encryption\":\"aes-xts-plain64\","
    "\"sector_size\":1024}}}";

static uint8_t volume[VOLUME_SIZE];

static int read_volume(void *source, uint64_t offset, void *data, size_t length,
                       struct storm_error *error)
{
    CHECK(offset + length <= VOLUME_SIZE);
    memcpy(data, volume + offset, length);
    return 0;
}

static void lay_out(void)
{
    memset(volume, 0, COPY_SIZE);
    memcpy(volume, "LUKS\xba\xbe\0\2", 8);
    put64(volume + 8, COPY_SIZE);
    strcpy((char *)volume + 72, "sha256");
    strcpy((char *)volume + 4096, metadata);
}

static int seal_and_read(struct luks_header *header)
{
    struct storm_error error;
    uint8_t checksum[32];

    gcry_md_hash_buffer(GCRY_MD_SHA256, checksum, volume, COPY_SIZE);
    memcpy(volume + 448, checksum, sizeof checksum);
    return luks_header_read(header, read_volume, NULL, VOLUME_SIZE, &error);
}

int main(void)
{
    struct luks_header header;
    unsigned accepted = 0, rounds = 5000;

    gcry_check_version(NULL);
    lay_out();
    CHECK(seal_and_read(&header) == 0);
    CHECK(header.data_offset == 40960 && header.data_size == 8192);
    CHECK(header.first_tweak == 7 && header.sector_size == 1024);
    CHECK(header.slots_end == 36864 && header.second_copy_damaged);

    for (unsigned i = 0; i < rounds; i++) {
        lay_out();
        if (i % 4)
            volume[4096 + random_below(sizeof metadata)] =
                "0123456789-\"{"[random_below(13)];
        else
            volume[random_below(i % 8 ? 16 : 448)] =
                random_below(3) ? random() : 1;
        if (seal_and_read(&header) < 0)
            continue;
        CHECK(header.slots_end <= VOLUME_SIZE);
        CHECK(header.data_offset >= 2 * COPY_SIZE);
        CHECK(header.data_offset + header.data_size <= VOLUME_SIZE);
        CHECK(header.sector_size == 1024);
        accepted++;
    }
    CHECK(accepted > 100 && accepted < rounds / 2);
    return 0;
}
