#include "rewrite.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "layout.h"

static void duplicate_copy(uint8_t *bytes, size_t size, unsigned to)
{
    size_t offset = to * size;
    struct luks2 *copy = memcpy(bytes + offset, bytes + size - offset, size);

    memcpy(copy->magic, offset ? SECOND_MAGIC : FIRST_MAGIC, MAGIC_SIZE);
    copy->offset = htobe64(offset);
    /* The salts need only differ. A random one would unsettle the digest. */
    for (size_t i = 0; i < sizeof copy->salt; i++)
        copy->salt[i] = ~copy->salt[i];
    luks2_seal(copy, size);
}

void luks_header_mend(const struct luks_header *header, uint8_t *bytes)
{
    if (header->bad_copy >= 0)
        duplicate_copy(bytes, header->copy_size, header->bad_copy);
}

static void isolate_luks1(struct luks1 *header, unsigned slot)
{
    for (unsigned i = 0; i < LUKS1_SLOTS; i++)
        if (i != slot)
            header->slots[i].state = htobe32(LUKS1_SLOT_FREE);
}

static void isolate_luks2(struct luks2 *copy, size_t size, unsigned slot)
{
    size_t room = size - sizeof *copy;
    json_t *all = luks2_metadata(copy, size);
    json_t *digests = json_object_get(all, "digests");
    char name[sizeof "4294967295"];

    snprintf(name, sizeof name, "%u", slot);

    const char *digest_name = luks2_digest_of(name, digests);
    json_t *digest = json_object_get(digests, digest_name);
    json_object_set_new(digest, "keyslots", json_pack("[s]", name));

    json_t *fields = json_object_get(json_object_get(all, "keyslots"), name);
    json_object_del(fields, "priority");

    json_t *one = json_pack(
        "{s{sO} s{} sO s{sO} sO*}", "keyslots", name, fields, "tokens",
        "segments", json_object_get(all, "segments"), "digests", digest_name,
        digest, "config", json_object_get(all, "config"));
    json_dumpb(one, memset(copy->json, 0, room), room - 1, JSON_COMPACT);
    json_decref(one);
    json_decref(all);
    luks2_seal(copy, size);
}

void luks_header_isolate(const struct luks_header *header, uint8_t *bytes,
                         unsigned slot)
{
    if (header->version == 1) {
        isolate_luks1((void *)bytes, slot);
        return;
    }
    isolate_luks2((void *)bytes, header->copy_size, slot);
    duplicate_copy(bytes, header->copy_size, 1);
}
