/* The parser of a witness's label, claims and snapshots, and what is done with
 * a snapshot that it accepts.
 *
 * The input is a frame. It is tried as it is, and then with a true length and
 * checksum.
 */
#include <isa-l/crc64.h>
#include <string.h>

#include "../../services/replicate/records/format.h"
#include "rig.h"

#define LENGTH_AT 12
#define CHECKSUM_SIZE 8

static uint8_t slot[SLOT_SIZE], again[SLOT_SIZE];

static void require_same_frame(void)
{
    uint32_t length;
    memcpy(&length, slot + LENGTH_AT, sizeof length);
    REQUIRE(!memcmp(slot, again, length));
}

static void use_record(struct record *record)
{
    uint64_t bytes = regions_bytes(record, &record->intent);
    REQUIRE(bytes <= record->size);
    for (size_t i = 0; i < record->copy_count; i++)
        REQUIRE(regions_bytes(record, &record->copies[i].missed) <=
                record->size);

    record_grow(record, record->size * (record->size >> 60 ? 1 : 5));
    REQUIRE(regions_bytes(record, &record->intent) >= bytes);
    record_intend(record, 0, record->size);
    REQUIRE(record_allows(record, 0, record->size) && !record->landmark_count);
}

static void parse(void)
{
    static struct snapshot snapshot;
    struct label label;
    struct claim claim;

    if (label_decode(&label, slot) == DECODED) {
        label_encode(&label, again);
        require_same_frame();
    }
    if (claim_decode(&claim, slot) == DECODED) {
        claim_encode(&claim, again);
        require_same_frame();
    }
    REQUIRE(snapshot_extent(slot) <= SLOT_SIZE);
    if (snapshot_decode(&snapshot, slot, snapshot_extent(slot)) == DECODED) {
        snapshot_encode(&snapshot, again);
        require_same_frame();
        use_record(&snapshot.record);
        size_t length = snapshot_encode(&snapshot, again);
        REQUIRE(snapshot_decode(&snapshot, again, length) == DECODED);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input frame =
        take(&(struct input){bytes, size}, SLOT_SIZE - CHECKSUM_SIZE);
    memset(slot, 0, sizeof slot);
    memcpy(slot, frame.bytes, frame.size);
    parse();

    uint32_t length = frame.size + CHECKSUM_SIZE;
    memcpy(slot + LENGTH_AT, &length, sizeof length);
    uint64_t checksum = crc64_ecma_refl(0, slot, frame.size);
    memcpy(slot + frame.size, &checksum, sizeof checksum);
    parse();
    return 0;
}
