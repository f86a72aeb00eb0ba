#include "awaited.h"

#include <stdlib.h>

#define READS_AT_ONCE 16

struct arrived {
    struct awaited *awaited;
    struct storm_file file;
    struct head head;
};

static void read_more(struct awaited *awaited);

static void judge(struct detector *detector, struct damage *damage,
                  enum content content)
{
    if (content != CONTENT_NOISE) {
        evidence_acquit(detector->evidence, damage);
        return;
    }
    damage->is_awaited = false;
    damage->signals |= signal_of_loss(damage->original);
    if (content_has_meaning(damage->original)) {
        evidence_prove(detector->evidence, damage, PROOF_FIRM);
        detector_encourage(detector);
    } else {
        evidence_doubt(detector->evidence, damage);
    }
    detector->judged(detector->context, false);
}

static void head_read(void *context, const uint8_t *data)
{
    struct arrived *arrived = context;
    struct awaited *awaited = arrived->awaited;
    struct detector *detector = awaited->detector;
    struct damage *damage = evidence_find(detector->evidence, arrived->file);

    if (data && damage && damage->is_awaited)
        judge(detector, damage, content_of_head(data, arrived->head.size));
    awaited->open--;
    read_more(awaited);
}

static void read_more(struct awaited *awaited)
{
    while (awaited->open < READS_AT_ONCE && awaited->next < awaited->count) {
        struct arrived *arrived = &awaited->queue[awaited->next++];

        awaited->open++;
        detector_sample_head(awaited->detector, &arrived->head, head_read,
                             arrived);
    }
    if (!awaited->open) {
        free(awaited->queue);
        awaited->queue = NULL;
    }
}

/* A file that is rewritten has its old start until the commit has landed. */
static void search(struct awaited *awaited, const struct damage_list *list)
{
    const struct damage *damage;
    struct head head;

    TAILQ_FOREACH(damage, list, link)
        if (damage->is_awaited &&
            head_of_file(awaited->detector->view, damage->file, &head) &&
            head.start && head.start != damage->old_start)
            awaited->queue[awaited->count++] =
                (struct arrived){awaited, damage->file, head};
}

void awaited_check(struct awaited *awaited)
{
    const struct evidence *evidence = awaited->detector->evidence;
    size_t most = evidence->listed_count + evidence->noted_count;

    if (awaited->queue || !most)
        return;
    awaited->queue = storm_allocate(most * sizeof *awaited->queue);
    awaited->count = awaited->next = 0;
    search(awaited, &evidence->listed);
    search(awaited, &evidence->noted);
    read_more(awaited);
}
