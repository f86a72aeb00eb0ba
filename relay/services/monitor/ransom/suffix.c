#include "suffix.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_FAMILIAR 12

/* Each has a blank on either side. */
static const char headerless[] = " br brotli deflate snappy ";
static const char familiar[] =
    /* Compressed and packed */
    " gz tgz bz2 xz lzma lz lzo lz4 zst zstd z sz zip 7z rar tar cpio jar war"
    " whl deb rpm br brotli deflate snappy"
    /* Set aside, under way or done with */
    " bak backup old orig new tmp temp part partial swp save rej lock done sent"
    " processed ready ok err failed archived disabled deleted dpkg-new dpkg-old"
    " dpkg-tmp dpkg-dist dpkg-bak ucf-old ucf-dist rpmnew rpmsave rpmorig in"
    " out dist sample example default template patch diff md5 sha1 sha256 sum"
    /* Documents and data */
    " txt md rst log csv tsv json jsonl xml yaml yml toml ini conf cfg html htm"
    " css pdf ps tex doc docx xls xlsx ppt pptx odt ods odp eml sql db sqlite"
    " dat bin idx pack parquet avro orc npy npz pkl h5 img iso qcow2 map po mo"
    /* Pictures, sound and film */
    " jpg jpeg png gif webp avif heic tif tiff bmp svg ico mp3 ogg opus flac"
    " wav m4a aac mp4 mkv webm avi mov ttf otf woff woff2"
    /* Programs */
    " c h cc cpp hpp s o a d so ko lo la exe dll py pyc pyi js mjs cjs jsx ts"
    " tsx java class kt go rs rb pl pm php sh j2 ";

static bool is_among(const char *list, const char *suffix)
{
    char word[LONGEST_FAMILIAR + sizeof "  "];

    if (!*suffix || strlen(suffix + 1) > LONGEST_FAMILIAR ||
        strchr(suffix, ' '))
        return false;
    sprintf(word, " %.*s ", LONGEST_FAMILIAR, suffix + 1);
    for (char *at = word; *at; at++)
        *at = tolower((unsigned char)*at);
    return strstr(list, word);
}

const char *suffix_of(const char *path)
{
    const char *dot = strrchr(path, '.');

    if (!dot || dot == path || dot[-1] == '/' || strchr(dot, '/'))
        return path + strlen(path);
    return dot;
}

bool suffix_is_foreign(const char *path)
{
    const char *suffix = suffix_of(path);
    size_t plain = strcspn(suffix, "-~");
    char stem[LONGEST_FAMILIAR + sizeof "."];

    /* Rotation adds numbers and dates, as in .1 and .log-20260101. */
    if (!suffix[strspn(suffix, ".0123456789-_:~TZ")] ||
        is_among(familiar, suffix))
        return false;
    snprintf(stem, sizeof stem, "%.*s", (int)plain, suffix);
    return !is_among(familiar, stem);
}

bool suffix_is_telling(const char *path)
{
    const char *suffix = suffix_of(path);

    return suffix_is_foreign(path) &&
           (strcasestr(suffix, "crypt") || !strncasecmp(suffix, ".enc", 4) ||
            !strncasecmp(suffix, ".lock", 5));
}

bool suffix_explains_noise(const char *path)
{
    return is_among(headerless, suffix_of(path));
}

bool suffix_was_added(const char *path, const char *new_path)
{
    size_t length = strlen(path);

    return !strncmp(path, new_path, length) &&
           suffix_of(new_path) >= new_path + length &&
           !strchr(new_path + length, '/') && suffix_is_foreign(new_path);
}

bool suffix_was_removed(const char *path, const char *new_path)
{
    size_t stem = suffix_of(path) - path;

    return path[stem] && !strncmp(path, new_path, stem) && !new_path[stem];
}

bool suffix_was_swapped(const char *path, const char *new_path)
{
    ptrdiff_t stem = suffix_of(path) - path;

    return suffix_of(new_path) - new_path == stem &&
           !strncmp(path, new_path, stem) && strcmp(path, new_path);
}

uint64_t path_hash(const char *path, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325;

    while (length--)
        hash = (hash ^ (uint8_t)*path++) * 0x100000001b3;
    return hash ^ hash >> 32;
}
