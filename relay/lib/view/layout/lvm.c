#include "lvm.h"

#include <isa-l/crc.h>

#include "lvm_text.h"

#define LABEL_SECTORS 4
#define ID_SIZE 32
/* In all. LVM leaves room for 1 MiB by default. */
#define MAX_TEXT (4u << 20)
#define MAX_NAME 127
#define NAME_CHARACTERS                                                        \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+_.-"

enum label_field {
    LABEL_CHECKSUM = 16,
    LABEL_BODY = 20,
    LABEL_TYPE = 24,
};

/* The header of a metadata area, which is a ring of texts after it. */
enum header_field {
    HEADER_MAGIC = 4,
    HEADER_RING_SIZE = 32,
    HEADER_TEXT_OFFSET = 40,
    HEADER_TEXT_SIZE = 48,
    HEADER_TEXT_CHECKSUM = 56,
    HEADER_FLAGS = 60,
};

#define HEADER_IGNORED 1

struct physical {
    struct layout_area area; /* In one piece. */
    uint64_t offset;
    char id[ID_SIZE];
    bool unused;  /* In no group. */
    bool damaged; /* Some of its metadata is. */
    struct lvm_node *text;
    const struct lvm_node *group; /* In text. */

    /* What the group that it belongs to calls it, and where extents begin. */
    const struct lvm_node *owner;
    const char *alias;
    uint64_t first_extent;
};

struct lvm {
    struct survey *survey;
    struct physical *physicals;
    size_t count;
    size_t text_budget;
};

static uint32_t checksum(const uint8_t *data, size_t length)
{
    return ~crc32_gzip_refl(~0xf597a6cfu, data, length);
}

/* ---- Physical volumes ---- */

static bool is_name(const char *name)
{
    return name && strlen(name) <= MAX_NAME &&
           !name[strspn(name, NAME_CHARACTERS)];
}

static bool parse_text(struct physical *physical, const char *text)
{
    struct lvm_node *root = lvm_parse(text);

    for (const struct lvm_node *at = lvm_first(root); at; at = at->next) {
        if (lvm_find(at, "physical_volumes") && is_name(at->name)) {
            physical->text = root;
            physical->group = at;
            return true;
        }
    }
    lvm_free(root);
    return false;
}

static bool read_text(struct lvm *lvm, struct physical *physical, uint64_t ring,
                      const uint8_t *header)
{
    uint64_t ring_size = le64(header + HEADER_RING_SIZE);
    uint64_t offset = le64(header + HEADER_TEXT_OFFSET);
    uint64_t size = le64(header + HEADER_TEXT_SIZE);

    if (offset >= ring_size || ring_size > physical->area.size ||
        size > lvm->text_budget)
        return false;
    lvm->text_budget -= size;

    uint8_t *text = zeroed(size + 1);
    size_t part = MIN(size, ring_size - offset);

    survey_read(lvm->survey, ring + offset, text, part);
    survey_read(lvm->survey, ring + SECTOR, text + part, size - part);

    bool good = checksum(text, size) == le32(header + HEADER_TEXT_CHECKSUM) &&
                parse_text(physical, (char *)text);

    free(text);
    return good;
}

/* LVM commits a change by rewriting the header, which is so the only clue. */
static void read_metadata(struct lvm *lvm, struct physical *physical,
                          uint64_t offset)
{
    uint64_t ring = physical->offset + offset;
    uint8_t header[SECTOR] = {0};

    if (offset < physical->area.size)
        survey_study(lvm->survey, ring, header, SECTOR);
    if (memcmp(header + HEADER_MAGIC, " LVM2 x[5A%r0N*>", 16) ||
        le32(header) != checksum(header + 4, SECTOR - 4))
        physical->damaged = true;
    else if (le32(header + HEADER_FLAGS) & HEADER_IGNORED)
        return;
    else if (le64(header + HEADER_TEXT_OFFSET) == 0)
        physical->unused = true;
    else if (!read_text(lvm, physical, ring, header))
        physical->damaged = true;
}

/* The body has an ID, a size, and two lists of (offset, size) that end in
 * zeroes: of data areas, and of metadata areas. */
static void read_label(struct lvm *lvm, struct physical *physical,
                       const uint8_t *label)
{
    size_t at = le32(label + LABEL_BODY);
    int lists = 0;

    memcpy(physical->id, label + at, ID_SIZE);
    for (at += ID_SIZE + 8; at + 16 <= SECTOR && lists < 2; at += 16) {
        if (le64(label + at) == 0)
            lists++;
        else if (lists == 1 && !physical->group)
            read_metadata(lvm, physical, le64(label + at));
    }
}

static bool is_label(const uint8_t *sector)
{
    return !memcmp(sector, "LABELONE", 8) &&
           !memcmp(sector + LABEL_TYPE, "LVM2 001", 8) &&
           le32(sector + LABEL_CHECKSUM) ==
               checksum(sector + LABEL_BODY, SECTOR - LABEL_BODY) &&
           le32(sector + LABEL_BODY) <= SECTOR - ID_SIZE;
}

static bool take_physical(struct lvm *lvm, const struct layout_area *area)
{
    uint8_t start[LABEL_SECTORS * SECTOR];

    if (area->size < sizeof start)
        return false;

    struct physical physical = {.area = *area,
                                .offset = area->segments->volume_offset};

    survey_read(lvm->survey, physical.offset, start, sizeof start);
    for (size_t at = 0; at < sizeof start; at += SECTOR) {
        if (is_label(start + at)) {
            survey_note(lvm->survey, physical.offset, start, sizeof start);
            read_label(lvm, &physical, start + at);
            APPEND(lvm->physicals, lvm->count, physical);
            return true;
        }
    }
    return false;
}

/* ---- Groups ---- */

/* The text has dashes in it. */
static bool is_id(const char *text, const char id[ID_SIZE])
{
    size_t matched = 0;

    for (; *text; text++)
        if (*text != '-' && (matched == ID_SIZE || *text != id[matched++]))
            return false;
    return matched == ID_SIZE;
}

/* Returns whether the group has a physical volume here that no other has. */
static bool claim_physicals(struct lvm *lvm, const struct lvm_node *group)
{
    bool claimed = false;

    for (const struct lvm_node *entry =
             lvm_first(lvm_find(group, "physical_volumes"));
         entry; entry = entry->next) {
        const char *id = lvm_string(lvm_find(entry, "id"));
        uint64_t start;

        if (!lvm_number(lvm_find(entry, "pe_start"), &start))
            continue;
        for (size_t i = 0; i < lvm->count; i++) {
            struct physical *physical = &lvm->physicals[i];

            if (!physical->owner && is_id(id, physical->id)) {
                physical->owner = group;
                physical->alias = entry->name;
                physical->first_extent = start * SECTOR;
                claimed = true;
                break;
            }
        }
    }
    return claimed;
}

static const struct physical *
find_physical(struct lvm *lvm, const struct lvm_node *group, const char *alias)
{
    for (size_t i = 0; i < lvm->count; i++)
        if (lvm->physicals[i].owner == group &&
            !strcmp(lvm->physicals[i].alias, alias))
            return &lvm->physicals[i];
    return NULL;
}

/* ---- Logical volumes ---- */

struct mapping {
    struct lvm *lvm;
    const struct lvm_node *group;
    uint64_t extent_size;
    struct layout_area *area;
    /* What its segments are. */
    bool here, elsewhere, damaged;
    const char *other_type;
};

static bool take_extents(const struct mapping *mapping,
                         const struct lvm_node *node, uint64_t *bytes)
{
    return lvm_number(node, bytes) &&
           !__builtin_mul_overflow(*bytes, mapping->extent_size, bytes);
}

static bool map_linear(struct mapping *mapping, const struct lvm_node *segment,
                       const struct physical *physical,
                       const struct lvm_node *first)
{
    uint64_t size = physical->area.size, start, length, offset;

    if (!take_extents(mapping, lvm_find(segment, "start_extent"), &start) ||
        !take_extents(mapping, lvm_find(segment, "extent_count"), &length) ||
        !take_extents(mapping, first, &offset) ||
        __builtin_add_overflow(offset, physical->first_extent, &offset) ||
        start != mapping->area->size || length == 0 || offset > size ||
        length > size - offset)
        return false;
    area_extend(mapping->area, physical->offset + offset, length);
    return true;
}

/* A linear segment is a striped one with a single stripe. */
static void map_segment(struct mapping *mapping, const struct lvm_node *segment)
{
    const char *type = lvm_string(lvm_find(segment, "type"));
    const struct lvm_node *stripe = lvm_first(lvm_find(segment, "stripes"));

    if (strcmp(type, "striped")) {
        mapping->other_type = is_name(type) ? type : "unknown";
        mapping->here = true; /* Or it may be: it is made of hidden volumes. */
        return;
    }
    if (!stripe || !stripe->next) {
        mapping->here = mapping->damaged = true;
        return;
    }
    if (stripe->next->next)
        mapping->other_type = "striped";
    for (; stripe && stripe->next; stripe = stripe->next->next) {
        const struct physical *physical =
            find_physical(mapping->lvm, mapping->group, lvm_string(stripe));

        *(physical ? &mapping->here : &mapping->elsewhere) = true;
        if (physical && !map_linear(mapping, segment, physical, stripe->next))
            mapping->damaged = true;
    }
}

static bool is_visible(const struct lvm_node *volume)
{
    for (const struct lvm_node *flag = lvm_first(lvm_find(volume, "status"));
         flag; flag = flag->next)
        if (!strcmp(lvm_string(flag), "VISIBLE"))
            return true;
    return false;
}

static void add_logical(struct mapping mapping, const struct lvm_node *volume)
{
    struct survey *survey = mapping.lvm->survey;
    struct layout_area *area =
        survey_add(survey, "%s/%s", mapping.group->name,
                   is_name(volume->name) ? volume->name : "?");

    mapping.area = area;
    for (const struct lvm_node *at = volume->child; at; at = at->next)
        if (lvm_find(at, "start_extent"))
            map_segment(&mapping, at);
    if (!mapping.here) {
        area_clear(area);
        survey->layout->area_count--;
        return;
    }
    if (mapping.other_type)
        area_refuse(area, "unsupported", "it is a logical volume of type %s",
                    mapping.other_type);
    else if (mapping.elsewhere)
        area_refuse(area, "unsupported", "part of it is on another disk");
    else if (mapping.damaged)
        area_refuse(area, "damaged", "LVM's map of it is damaged");
    if (area->content == LAYOUT_FOREIGN)
        area_unmap(area);
}

static void add_group(struct lvm *lvm, const struct lvm_node *group)
{
    struct mapping mapping = {.lvm = lvm, .group = group};

    if (!claim_physicals(lvm, group))
        return;
    if (lvm_number(lvm_find(group, "extent_size"), &mapping.extent_size))
        mapping.extent_size *= SECTOR;
    else
        mapping.extent_size = 0; /* So each segment counts as damaged. */
    for (const struct lvm_node *volume =
             lvm_first(lvm_find(group, "logical_volumes"));
         volume; volume = volume->next) {
        if (!is_visible(volume))
            continue;
        if (lvm->survey->layout->area_count >= LAYOUT_MAX_AREAS) {
            area_refuse(survey_add(lvm->survey, "%s", group->name), "too-large",
                        "the volume has more than %d partitions and logical "
                        "volumes",
                        LAYOUT_MAX_AREAS);
            break;
        }
        add_logical(mapping, volume);
    }
}

static uint64_t revision(const struct physical *physical)
{
    uint64_t number;

    return lvm_number(lvm_find(physical->group, "seqno"), &number) ? number : 0;
}

/* The newest text of a group comes first, and claims its physical volumes. */
static int compare_physicals(const void *a, const void *b)
{
    const struct physical *left = a, *right = b;

    if (revision(left) != revision(right))
        return revision(left) > revision(right) ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* One that no group accounts for stays an area of its own. */
static void release_physical(struct layout *layout, struct physical *physical)
{
    struct layout_area *area = &physical->area;

    lvm_free(physical->text);
    if (physical->owner || (physical->unused && !physical->damaged)) {
        area_clear(area);
        return;
    }
    if (physical->damaged || physical->group)
        area_refuse(area, "damaged",
                    "its LVM metadata is damaged or too large");
    else
        area_refuse(area, "unsupported", "its LVM metadata is on another disk");
    APPEND(layout->areas, layout->area_count, *area);
}

size_t read_logical_volumes(struct survey *survey)
{
    struct lvm lvm = {.survey = survey, .text_budget = MAX_TEXT};
    struct layout *layout = survey->layout;
    size_t kept = 0;

    for (size_t i = 0; i < layout->area_count; i++)
        if (!take_physical(&lvm, &layout->areas[i]))
            layout->areas[kept++] = layout->areas[i];
    layout->area_count = kept;
    if (lvm.count)
        qsort(lvm.physicals, lvm.count, sizeof *lvm.physicals,
              compare_physicals);
    for (size_t i = 0; i < lvm.count; i++)
        add_group(&lvm, lvm.physicals[i].group);
    for (size_t i = 0; i < lvm.count; i++)
        release_physical(layout, &lvm.physicals[i]);
    free(lvm.physicals);
    return lvm.count;
}
