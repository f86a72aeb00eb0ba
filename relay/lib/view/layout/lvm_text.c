#include "lvm_text.h"

#include "view/parse.h"

#define MAX_DEPTH 8 /* LVM itself uses 4. */
#define BLANKS " \t\r\n"

static char peek(const char **at)
{
    while (*(*at += strspn(*at, BLANKS)) == '#')
        *at += strcspn(*at, "\n");
    return **at;
}

static bool take(const char **at, char wanted)
{
    if (peek(at) != wanted)
        return false;
    ++*at;
    return true;
}

static char *copy_text(const char *text, size_t length)
{
    return memcpy(zeroed(length + 1), text, length);
}

static char *take_word(const char **at)
{
    peek(at);

    const char *start = *at;

    *at += strcspn(start, BLANKS "#={}[],\"");
    return *at > start ? copy_text(start, *at - start) : NULL;
}

/* Escapes stay as they are: none of the strings that matter may have any. */
static char *take_scalar(const char **at)
{
    if (!take(at, '"'))
        return take_word(at);

    const char *start = *at, *end = start;

    for (; *end != '"'; end++)
        if (!*end || (*end == '\\' && !*++end))
            return NULL;
    *at = end + 1;
    return copy_text(start, end - start);
}

static bool parse_list(const char **at, struct lvm_node **link)
{
    for (; !take(at, ']'); link = &(*link)->next) {
        *link = zeroed(sizeof **link);
        if (!((*link)->text = take_scalar(at)))
            return false;
        take(at, ',');
    }
    return true;
}

/* Up to a closing brace or the end. */
static bool parse_members(const char **at, struct lvm_node **link, int depth)
{
    for (; peek(at) && peek(at) != '}'; link = &(*link)->next) {
        struct lvm_node *node = *link = zeroed(sizeof *node);
        bool good;

        if (!(node->name = take_word(at)))
            return false;
        if (take(at, '{'))
            good = depth < MAX_DEPTH &&
                   parse_members(at, &node->child, depth + 1) && take(at, '}');
        else if (!take(at, '='))
            good = false;
        else if (take(at, '['))
            good = parse_list(at, &node->child);
        else
            good = (node->text = take_scalar(at));
        if (!good)
            return false;
    }
    return true;
}

struct lvm_node *lvm_parse(const char *text)
{
    struct lvm_node *root = zeroed(sizeof *root);

    if (parse_members(&text, &root->child, 0) && !peek(&text))
        return root;
    lvm_free(root);
    return NULL;
}

void lvm_free(struct lvm_node *node)
{
    for (struct lvm_node *next; node; node = next) {
        next = node->next;
        lvm_free(node->child);
        free((char *)node->name);
        free((char *)node->text);
        free(node);
    }
}

const struct lvm_node *lvm_first(const struct lvm_node *node)
{
    return node ? node->child : NULL;
}

const struct lvm_node *lvm_find(const struct lvm_node *section,
                                const char *name)
{
    const struct lvm_node *node = lvm_first(section);

    while (node && !(node->name && !strcmp(node->name, name)))
        node = node->next;
    return node;
}

const char *lvm_string(const struct lvm_node *node)
{
    return node && node->text ? node->text : "";
}

bool lvm_number(const struct lvm_node *node, uint64_t *number)
{
    const char *text = lvm_string(node);

    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && *number >> 54 == 0;
}
