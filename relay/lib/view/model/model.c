#include "view/model/model.h"

struct chunk {
    struct inode inodes[CHUNK_INODES];
    uint32_t known; /* How many are in use, or named. */
};

void model_clear(struct model *model)
{
    EACH(entry, model->chunks)
        free((void *)(uintptr_t)entry->value);
    lookup_clear(&model->chunks);
    lookup_clear(&model->sheets);
    lookup_clear(&model->foreseen);
    lookup_clear(&model->loose);
    arena_clear(&model->names);
    runs_clear(&model->runs);
    model->files = 0;
}

size_t model_memory(const struct model *model)
{
    return model->chunks.used * sizeof(struct chunk) + BYTES(model->chunks) +
           BYTES(model->sheets) + BYTES(model->foreseen) + BYTES(model->loose) +
           arena_memory(&model->names) + runs_memory(&model->runs);
}

/* ---- Inodes ---- */

static bool is_known(const struct inode *inode)
{
    return inode->mode || inode->names;
}

const struct inode *model_inode(const struct model *model, uint32_t number)
{
    static const struct inode unknown;
    const struct chunk *chunk =
        lookup_pointer(&model->chunks, number / CHUNK_INODES);

    return chunk ? &chunk->inodes[number % CHUNK_INODES] : &unknown;
}

bool model_has_chunk(const struct model *model, uint32_t number)
{
    return lookup_get(&model->chunks, number / CHUNK_INODES);
}

void model_set_inode(struct model *model, uint32_t number,
                     const struct inode *inode)
{
    uint32_t key = number / CHUNK_INODES;
    struct chunk *chunk = lookup_pointer(&model->chunks, key);

    if (!chunk) {
        chunk = zeroed(sizeof *chunk);
        lookup_set(&model->chunks, key, (uintptr_t)chunk);
    }

    struct inode *kept = &chunk->inodes[number % CHUNK_INODES];

    chunk->known += is_known(inode) - is_known(kept);
    *kept = *inode;
    if (!chunk->known) {
        lookup_set(&model->chunks, key, 0);
        free(chunk);
    }
}

/* ---- Names ---- */

uint32_t model_add_name(struct model *model, const struct entry *entry)
{
    uint32_t id =
        arena_take(&model->names, sizeof(struct name) + entry->length);
    struct name *name = name_at(model, id);

    *name = (struct name){
        .inode = entry->inode,
        .parent = entry->parent,
        .offset = entry->offset,
        .length = entry->length,
        .encrypted = entry->encrypted,
    };
    memcpy(name->text, entry->text, entry->length);
    return id;
}

void model_remove_name(struct model *model, uint32_t id)
{
    arena_give(&model->names, id,
               sizeof(struct name) + name_at(model, id)->length);
}

/* ---- Content ---- */

uint32_t model_content_at(const struct model *model, const struct inode *inode,
                          uint32_t logical)
{
    for (uint32_t id = inode->runs; id;) {
        uint32_t below = 0;

        for (const struct run *run; (run = run_at(&model->runs, id));
             id = run->next) {
            if (run_covers(run, logical))
                return id;
            if (run_is_node(run) && run->logical <= logical)
                below = run->children;
        }
        id = below;
    }
    return 0;
}

static void gather(const struct runs *runs, uint32_t id, run_vector *content)
{
    for (const struct run *run; (run = run_at(runs, id)); id = run->next) {
        if (run_is_node(run))
            gather(runs, run->children, content);
        else if (run_is_content(run))
            PUSH(*content, *run);
    }
}

static int by_logical(const void *a, const void *b)
{
    return ORDER(((const struct run *)a)->logical,
                 ((const struct run *)b)->logical);
}

run_vector model_content(const struct model *model, const struct inode *inode)
{
    run_vector content = {0};

    gather(&model->runs, inode->runs, &content);
    SORT(content, by_logical);
    return content;
}
