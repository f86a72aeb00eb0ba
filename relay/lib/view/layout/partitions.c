#include "partitions.h"

#include <isa-l/crc.h>

#define MAX_PARTITIONS 255 /* Linux's limit. */

#define MBR_TABLE 446
#define MBR_ENTRIES 4
#define MBR_SIGNATURE 510
#define MBR_PROTECTIVE 0xee

#define GPT_MIN_HEADER 92
#define GPT_MIN_ENTRY 128
#define GPT_MAX_TABLE (1u << 20)

enum gpt_header_field {
    GPT_HEADER_SIZE = 12,
    GPT_HEADER_CHECKSUM = 16,
    GPT_OWN_SECTOR = 24,
    GPT_TABLE_SECTOR = 72,
    GPT_ENTRY_COUNT = 80,
    GPT_ENTRY_SIZE = 84,
    GPT_TABLE_CHECKSUM = 88,
};

struct disk {
    struct survey *survey;
    uint32_t sector_size;
    uint64_t sectors;
};

struct mbr_entry {
    uint8_t boot, type;
    uint32_t start, length;
};

static void add_partition(struct disk *disk, unsigned number, uint64_t start,
                          uint64_t length)
{
    struct layout_area *area = survey_add(disk->survey, "partition %u", number);

    if (start == 0 || start >= disk->sectors || length == 0)
        area_refuse(area, "damaged", "it does not lie within the volume");
    else /* Linux, too, cuts off what sticks out. */
        area_extend(area, start * disk->sector_size,
                    MIN(length, disk->sectors - start) * disk->sector_size);
}

static void refuse_table(struct disk *disk, const char *message)
{
    area_refuse(survey_add(disk->survey, "volume"), "damaged", "%s", message);
}

/* ---- GPT ---- */

static void add_gpt_entries(struct disk *disk, const uint8_t *table,
                            uint32_t count, uint32_t size)
{
    static const uint8_t unused[16];

    for (uint32_t i = 0; i < MIN(count, MAX_PARTITIONS); i++) {
        const uint8_t *entry = table + i * size;
        uint64_t first = le64(entry + 32), last = le64(entry + 40);

        if (memcmp(entry, unused, sizeof unused))
            add_partition(disk, i + 1, first,
                          last < first ? 0 : last - first + 1);
    }
}

static bool read_gpt_table(struct disk *disk, const uint8_t *header)
{
    uint32_t count = le32(header + GPT_ENTRY_COUNT);
    uint32_t entry_size = le32(header + GPT_ENTRY_SIZE);
    uint64_t sector = le64(header + GPT_TABLE_SECTOR);
    uint64_t size = (uint64_t)count * entry_size;

    if (entry_size < GPT_MIN_ENTRY || size == 0 || size > GPT_MAX_TABLE ||
        sector >= disk->sectors)
        return false;

    uint8_t *table = storm_allocate(size);

    survey_study(disk->survey, sector * disk->sector_size, table, size);

    bool good =
        crc32_gzip_refl(0, table, size) == le32(header + GPT_TABLE_CHECKSUM);

    if (good)
        add_gpt_entries(disk, table, count, entry_size);
    free(table);
    return good;
}

static bool read_gpt_copy(struct disk *disk, uint64_t sector)
{
    uint8_t header[SECTOR];

    survey_study(disk->survey, sector * disk->sector_size, header, SECTOR);

    uint32_t size = le32(header + GPT_HEADER_SIZE);
    uint32_t checksum = le32(header + GPT_HEADER_CHECKSUM);

    memset(header + GPT_HEADER_CHECKSUM, 0, 4);
    return !memcmp(header, "EFI PART", 8) && size >= GPT_MIN_HEADER &&
           size <= SECTOR && crc32_gzip_refl(0, header, size) == checksum &&
           le64(header + GPT_OWN_SECTOR) == sector &&
           read_gpt_table(disk, header);
}

static void read_gpt(struct disk *disk)
{
    if (!read_gpt_copy(disk, 1) && !read_gpt_copy(disk, disk->sectors - 1))
        refuse_table(disk, "both copies of its GPT are damaged");
}

/* ---- MBR ---- */

static bool read_mbr_sector(struct disk *disk, uint64_t sector,
                            struct mbr_entry entries[MBR_ENTRIES])
{
    uint8_t table[SECTOR - MBR_TABLE];

    survey_study(disk->survey, sector * disk->sector_size + MBR_TABLE, table,
                 sizeof table);
    for (int i = 0; i < MBR_ENTRIES; i++) {
        const uint8_t *at = table + 16 * i;

        entries[i] =
            (struct mbr_entry){at[0], at[4], le32(at + 8), le32(at + 12)};
    }
    return le16(table + (MBR_SIGNATURE - MBR_TABLE)) == 0xaa55;
}

static bool is_extended(const struct mbr_entry *entry)
{
    return entry->length &&
           (entry->type == 0x05 || entry->type == 0x0f || entry->type == 0x85);
}

/* Each link of the chain places partitions from itself, and the next link from
 * the start of the extended partition. Returns false if it does not end. */
static bool read_logical(struct disk *disk, uint64_t extended, unsigned *number)
{
    uint64_t visited[MAX_PARTITIONS], link = extended;
    struct mbr_entry entries[MBR_ENTRIES];

    for (int count = 0; count < MAX_PARTITIONS; count++) {
        const struct mbr_entry *next = NULL;

        for (int i = 0; i < count; i++)
            if (visited[i] == link)
                return false;
        visited[count] = link;
        if (!read_mbr_sector(disk, link, entries))
            return true;
        for (struct mbr_entry *at = entries; at < entries + MBR_ENTRIES; at++) {
            if (is_extended(at))
                next = next ?: at;
            else if (at->length && *number <= MAX_PARTITIONS)
                add_partition(disk, (*number)++, link + at->start, at->length);
        }
        if (!next)
            return true;
        link = extended + next->start;
    }
    return false;
}

static void add_mbr_entries(struct disk *disk, const struct mbr_entry *entries)
{
    unsigned number = MBR_ENTRIES + 1;

    for (int i = 0; i < MBR_ENTRIES; i++)
        if (entries[i].length && !is_extended(&entries[i]))
            add_partition(disk, i + 1, entries[i].start, entries[i].length);
    for (int i = 0; i < MBR_ENTRIES; i++)
        if (is_extended(&entries[i]) &&
            !read_logical(disk, entries[i].start, &number))
            area_refuse(survey_add(disk->survey, "partition %d", i + 1),
                        "damaged", "its chain of partitions does not end");
}

bool read_partitions(struct survey *survey, uint32_t sector_size)
{
    struct disk disk = {survey, sector_size,
                        survey->source->size / sector_size};
    struct mbr_entry entries[MBR_ENTRIES];
    bool used = false, plausible = true;

    if (!read_mbr_sector(&disk, 0, entries))
        return false;
    for (int i = 0; i < MBR_ENTRIES; i++) {
        if (entries[i].type == MBR_PROTECTIVE && entries[i].start == 1) {
            read_gpt(&disk);
            return true;
        }
        used |= entries[i].start && entries[i].length;
        plausible &= entries[i].boot == 0 || entries[i].boot == 0x80;
    }
    /* The boot sector of a file system has the same signature. */
    if (!used || !plausible)
        return false;
    add_mbr_entries(&disk, entries);
    return true;
}
