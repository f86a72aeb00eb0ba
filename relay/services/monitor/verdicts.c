#include "verdicts.h"

#include <stdlib.h>
#include <string.h>

#define SLOT_BITS 12
#define SLOTS_SIZE (sizeof(struct verdict_slot) << SLOT_BITS)

struct verdict_slot {
    struct storm_file file; /* Of inode 0 in an empty slot. */
    enum type type;
    uint64_t naming;
    struct verdict verdict;
};

static void judge_name(const struct rules *rules, struct verdict *verdict,
                       const struct subject *subject, uint16_t name)
{
    if ((!verdict->alert && (verdict->alert = rules_alert(rules, subject))) ||
        (!verdict->is_logged && rules_watch(rules, subject))) {
        verdict->is_logged = true;
        verdict->name = name;
    }
    if (verdict->step_name_count < VERDICT_MAX_STEP_NAMES &&
        rules_have_step(rules, subject->type, subject->path))
        verdict->step_names[verdict->step_name_count++] = name;
}

/* ext4 counts a file's links in 16 bits. */
static void judge(struct verdicts *verdicts, struct verdict_slot *slot)
{
    char path[STORM_PATH_ROOM];
    const struct subject subject = {.type = slot->type, .path = path};

    for (uint16_t name = 0; name < UINT16_MAX; name++) {
        if (storm_view_path(verdicts->view, slot->file, name, path,
                            sizeof path) < 0)
            break;
        judge_name(verdicts->rules, &slot->verdict, &subject, name);
    }
}

struct verdict *verdicts_get(struct verdicts *verdicts, struct storm_file file,
                             enum type type)
{
    uint32_t key = (file.inode * TYPE_COUNT + type) ^ file.filesystem << 24;
    struct verdict_slot *slot =
        &verdicts->slots[key * UINT32_C(0x9e3779b1) >> (32 - SLOT_BITS)];
    uint64_t naming = storm_view_naming(verdicts->view);

    if (slot->naming != naming || slot->type != type ||
        memcmp(&slot->file, &file, sizeof file)) {
        *slot =
            (struct verdict_slot){.file = file, .type = type, .naming = naming};
        judge(verdicts, slot);
    }
    return &slot->verdict;
}

void verdicts_forget(struct verdicts *verdicts)
{
    memset(verdicts->slots, 0, SLOTS_SIZE);
}

void verdicts_init(struct verdicts *verdicts, struct storm_view *view,
                   const struct rules *rules)
{
    *verdicts = (struct verdicts){view, rules, storm_allocate(SLOTS_SIZE)};
    verdicts_forget(verdicts);
}

void verdicts_free(struct verdicts *verdicts)
{
    free(verdicts->slots);
}
