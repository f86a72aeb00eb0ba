#include "nodes.h"

#include "store/basket.h"
#include "store/space/scribe.h"

#define LEAVES_AHEAD 4

struct cached_node {
    struct pointer pointer;
    struct load *load; /* While it is being read. */
    bool is_idle;      /* It may be evicted. */
    LIST_ENTRY(cached_node) bucket_link;
    TAILQ_ENTRY(cached_node) idle_link;
    struct node node;
};

struct load {
    struct store *store;
    unsigned pin;
    LIST_HEAD(, seek) seeks;
    struct pool_block block;
    uint8_t bytes[];
};

/* ---- The cache ---- */

void cache_init(struct node_cache *cache, uint64_t limit)
{
    *cache = (struct node_cache){.limit = limit, .bucket_bits = 1};
    while (limit >> cache->bucket_bits)
        cache->bucket_bits++;
    cache->buckets = zeroed(sizeof *cache->buckets << cache->bucket_bits);
    TAILQ_INIT(&cache->idle);
}

static struct node_bucket *bucket_of(const struct node_cache *cache,
                                     struct pointer pointer)
{
    uint64_t hash = pointer.address * UINT64_C(0x9e3779b97f4a7c15);

    return &cache->buckets[hash >> (64 - cache->bucket_bits)];
}

static struct cached_node *find(const struct node_cache *cache,
                                struct pointer pointer)
{
    struct cached_node *cached;

    LIST_FOREACH(cached, bucket_of(cache, pointer), bucket_link)
        if (same_pointer(cached->pointer, pointer))
            break;
    return cached;
}

static struct cached_node *add(struct node_cache *cache, struct pointer pointer)
{
    struct cached_node *cached = storm_allocate(sizeof *cached);

    cached->pointer = pointer;
    cached->load = NULL;
    cached->is_idle = false;
    LIST_INSERT_HEAD(bucket_of(cache, pointer), cached, bucket_link);
    return cached;
}

static void evict_down_to(struct node_cache *cache, uint64_t count)
{
    for (; cache->idle_count > count; cache->idle_count--) {
        struct cached_node *oldest = TAILQ_FIRST(&cache->idle);

        TAILQ_REMOVE(&cache->idle, oldest, idle_link);
        LIST_REMOVE(oldest, bucket_link);
        free(oldest);
    }
}

static void make_idle(struct node_cache *cache, struct cached_node *cached)
{
    evict_down_to(cache, cache->limit - 1);
    cached->is_idle = true;
    TAILQ_INSERT_TAIL(&cache->idle, cached, idle_link);
    cache->idle_count++;
}

static void touch(struct node_cache *cache, struct cached_node *cached)
{
    if (cached->is_idle) {
        TAILQ_REMOVE(&cache->idle, cached, idle_link);
        TAILQ_INSERT_TAIL(&cache->idle, cached, idle_link);
    }
}

size_t cache_memory(const struct node_cache *cache)
{
    return (sizeof *cache->buckets << cache->bucket_bits) +
           cache->idle_count * sizeof(struct cached_node);
}

void cache_clear(struct node_cache *cache)
{
    evict_down_to(cache, 0);
    free(cache->buckets);
}

static int decode(const struct pool *pool, const struct pool_block *block,
                  struct node *node)
{
    const uint8_t *bytes = block->data;

    if (block->err)
        return block->err;
    for (unsigned i = 0; i < FANOUT; i++) {
        node->children[i] = get_pointer(bytes + i * POINTER_SIZE);
        if (!is_valid_pointer(pool, node->children[i]))
            return -EBADMSG;
    }
    return 0;
}

/* ---- For requests ---- */

static bool go_on(struct store *store, struct seek *seek);

/* The node turns idle only after its seekers have passed it, so each of them
 * gets on however small the cache is. */
static void loaded(void *context, int err)
{
    struct cached_node *cached = context;
    struct load *load = cached->load;
    struct store *store = load->store;
    struct seek *seek;

    store_note_damage(store, &load->block, 1);
    err = decode(store->pool, &load->block, &cached->node);
    cached->load = NULL;
    if (err < 0)
        LIST_REMOVE(cached, bucket_link);
    while ((seek = LIST_FIRST(&load->seeks))) {
        nodes_cancel_seek(seek);
        seek->err = err;
        if (err < 0 || go_on(store, seek))
            seek->found(seek);
    }
    if (err < 0)
        free(cached);
    else
        make_idle(&store->cache, cached);
    store_unpin(store, load->pin);
    free(load);
}

/* The read may outlast its seeker, so it has a share in the pin. */
static struct cached_node *fetch(struct store *store, struct pointer pointer,
                                 unsigned pin)
{
    struct cached_node *cached = find(&store->cache, pointer);

    if (cached)
        return cached;

    struct load *load = storm_allocate(sizeof *load + store->shape->block_size);
    *load = (struct load){
        .store = store,
        .pin = pin,
        .block = {.pointer = pointer, .data = load->bytes, .tag = TAG_MAP},
    };
    store->readers[pin]++;
    cached = add(&store->cache, pointer);
    cached->load = load;
    pool_read(store->pool, &load->block, 1, POOL_CACHED, NULL, loaded, cached);
    return cached;
}

static void read_ahead(struct store *store, const struct node *parent,
                       unsigned index, unsigned pin)
{
    for (unsigned i = index; i <= MIN(index + LEAVES_AHEAD, FANOUT - 1); i++)
        if (parent->children[i].address)
            fetch(store, parent->children[i], pin);
}

static bool go_on(struct store *store, struct seek *seek)
{
    for (; seek->pointer.address; seek->level--) {
        struct cached_node *cached = fetch(store, seek->pointer, seek->pin);

        if (cached->load) {
            seek->is_waiting = true;
            LIST_INSERT_HEAD(&cached->load->seeks, seek, link);
            return false;
        }
        touch(&store->cache, cached);
        if (seek->level <= seek->goal) {
            seek->node = &cached->node;
            break;
        }

        unsigned index = child_index(seek->level, seek->block);
        if (seek->level == 2 && seek->reads_ahead)
            read_ahead(store, &cached->node, index, seek->pin);
        seek->pointer = cached->node.children[index];
    }
    return true;
}

bool nodes_seek(struct store *store, struct tree tree, struct seek *seek)
{
    seek->node = NULL;
    seek->err = 0;
    seek->pointer = tree.root;
    seek->level = tree.height;
    return seek->block >= span_of(tree.height) || go_on(store, seek);
}

void nodes_cancel_seek(struct seek *seek)
{
    LIST_REMOVE(seek, link);
    seek->is_waiting = false;
}

/* ---- For hints ---- */

const struct node *nodes_peek(const struct node_cache *cache, struct tree tree,
                              uint64_t block, struct pointer *absent)
{
    *absent = block < span_of(tree.height) ? tree.root : (struct pointer){0};
    for (unsigned level = tree.height; absent->address; level--) {
        const struct cached_node *cached = find(cache, *absent);

        if (!cached || cached->load)
            break;
        if (level == 1) {
            *absent = (struct pointer){0};
            return &cached->node;
        }
        *absent = cached->node.children[child_index(level, block)];
    }
    return NULL;
}

void nodes_prefetch(struct store *store, struct pointer pointer, unsigned pin)
{
    fetch(store, pointer, pin);
}

/* ---- For fibers ---- */

void nodes_read(struct store *store, struct pool_block *nodes, size_t count,
                unsigned flags)
{
    struct basket basket = {0};

    for (struct pool_block *node = nodes; node < nodes + count; node++) {
        const struct cached_node *cached = find(&store->cache, node->pointer);

        node->err = 0;
        if (cached && !cached->load)
            memcpy(node->data, &cached->node, sizeof cached->node);
        else
            basket_add(&basket, node->pointer, node);
    }
    EACH(block, basket.blocks)
        block->tag = TAG_MAP;
    basket_read(&basket, store, flags);
    EACH(block, basket.blocks) {
        struct pool_block *node = basket_owner(&basket, block);

        node->err = decode(store->pool, block, node->data);
    }
    basket_clear(&basket);
}

struct pointer nodes_write(struct scribe *scribe, const struct node *node)
{
    struct node_cache *cache = &scribe->store->cache;
    uint8_t bytes[NODE_SIZE];
    bool has_children = false;

    for (unsigned i = 0; i < FANOUT; i++) {
        put_pointer(bytes + i * POINTER_SIZE, node->children[i]);
        has_children |= node->children[i].address != 0;
    }
    if (!has_children)
        return (struct pointer){0};

    struct pointer pointer = scribe_put(scribe, bytes, sizeof bytes, TAG_MAP);
    if (pointer.address) {
        struct cached_node *cached = find(cache, pointer);

        if (!cached)
            make_idle(cache, cached = add(cache, pointer));
        cached->node = *node;
        scribe->store->fresh_nodes++;
    }
    return pointer;
}
