/* A mangled LUKS2 header is refused, or gives a layout that fits the volume. */
#include "header.h"

#include <gcrypt.h>

#include "check.h"
#include "core/bytes.h"
#include "rewrite.h"

#define COPY_SIZE 16384
#define VOLUME_SIZE 65536

static const char metadata[] =
    "{\"keyslots\":{\"0\":{\"area\":{\"offset\":\"32768\",\"size\":\"4096\"}}},"
    "\"segments\":{\"0\":{\"offset\":\"40960\",\"size\":\"08192\","
    "\"iv_tweak\":\"7\",\"encryption\":\"aes-xts-plain64\","
    "\"sector_size\":1024}},\"config\":{\"keyslots_size\":\"8192\"}}";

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

static int read_header(struct luks_header *header)
{
    struct storm_error error;

    return luks_header_read(header, read_volume, NULL, VOLUME_SIZE, &error);
}

static int seal_and_read(struct luks_header *header)
{
    uint8_t checksum[32];

    gcry_md_hash_buffer(GCRY_MD_SHA256, checksum, volume, COPY_SIZE);
    memcpy(volume + 448, checksum, sizeof checksum);
    return read_header(header);
}

static void check_extents(const struct luks_header *header)
{
    struct extent used[LUKS_MAX_SLOTS + 1];
    size_t count = luks_header_extents(header, used);

    CHECK(used[0].start == 0 && used[count - 1].end <= header->slots_end);
    for (size_t i = 0; i < count; i++)
        CHECK(used[i].start <= used[i].end &&
              (i == 0 || used[i - 1].end < used[i].start));
    CHECK(header->slots_end <= header->area_end);
    CHECK(header->area_end < header->data_offset + LUKS_BLOCK);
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
    CHECK(header.slots_end == 36864 && header.bad_copy == 1);
    luks_header_mend(&header, volume);
    memset(volume, 0, COPY_SIZE);
    CHECK(read_header(&header) == 0 && header.bad_copy == 0);
    luks_header_mend(&header, volume);
    CHECK(read_header(&header) == 0 && header.bad_copy == -1);
    memset(volume, 0, sizeof volume);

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
        check_extents(&header);
        accepted++;
    }
    CHECK(accepted > 100 && accepted < rounds / 2);
    return 0;
}
