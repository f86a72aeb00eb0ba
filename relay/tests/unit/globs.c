/* The monitor's globs, by example and against fnmatch. */
#include <fnmatch.h>

#include "check.h"
#include "paths/pathglob.h"

static struct glob *compiled(const char *text)
{
    static struct glob glob;
    struct storm_error error;

    glob_free(&glob);
    CHECK(!glob_compile(&glob, text, &error));
    return &glob;
}

#define COVERS(glob, path) glob_covers(compiled(glob), path)

static void test_examples(void)
{
    CHECK(COVERS("/", "/") && COVERS("/", "/a") && COVERS("**", "/a"));
    CHECK(COVERS("/etc/", "/etc") && COVERS("/etc", "/etc/ssl/key"));
    CHECK(!COVERS("/etc", "/etcetera") && !COVERS("/etc", "/a/etc"));
    CHECK(!COVERS("/etc/*", "/etc") && !COVERS("/*", "/"));
    CHECK(COVERS("*.conf", "/a/b/.conf") && COVERS("a/b", "/a/a/b/c"));
    CHECK(COVERS("/a/**/b", "/a/b") && !COVERS("/a/*/b", "/a/x/y/b"));
    CHECK(COVERS("/[]-]", "/]") && COVERS("/[]-]", "/-"));
    CHECK(COVERS("/\\*\\ \\\\", "/* \\") && !COVERS("/\\*", "/a"));
}

static void test_names_beyond_ascii(void)
{
    CHECK(COVERS("/caf?", "/café") && !COVERS("/caf??", "/café"));
    CHECK(COVERS("/[à-ü]", "/é") && COVERS("/\\xc3\\xa9", "/é"));
    CHECK(COVERS("/caf?", "/caf\xe9") && COVERS("/caf\\xe9", "/caf\xe9"));
    CHECK(!COVERS("/café", "/caf\xe9") && COVERS("/a\\x0ab", "/a\nb"));
    CHECK(COVERS("/?/a", "/\xc3/a") && COVERS("/??", "/\xc0\xaf"));
}

static void test_directories_above(void)
{
    struct glob *glob = compiled("/home/*/.ssh");

    CHECK(glob_passes(glob, "/home") && glob_passes(glob, "/home/ann"));
    CHECK(!glob_passes(glob, "/tmp") && !glob_passes(glob, "/home/ann/a"));
    glob = compiled("/srv/**/*.key");
    CHECK(glob_passes(glob, "/srv") && !glob_passes(glob, "/srv/a"));
    CHECK(glob_tells_apart(glob, "/srv/a", "/tmp/a"));
    CHECK(!glob_tells_apart(glob, "/srv/a", "/srv/b/c"));
    CHECK(!glob_tells_apart(compiled("*.key"), "/a", "/b/c"));
}

/* A matcher that tries every way in turn would never finish these. */
static void test_many_stars(void)
{
    char glob[GLOB_MAX_SIZE + 1] = "", path[8000] = "";

    for (int i = 0; i < 200; i++)
        strcat(glob, "/**/a");
    for (int i = 0; i < 3000; i++)
        strcat(path, "/a");
    CHECK(COVERS(glob, path) && !COVERS(strcat(glob, "/b"), path));

    memset(path + 1, 'a', 255);
    *glob = path[256] = '\0';
    for (int i = 0; i < 100; i++)
        strcat(glob, "*a");
    CHECK(COVERS(glob, path) && !COVERS(strcat(glob, "b"), path));
}

static void test_the_longest_globs(void)
{
    static const char *const fillers[] = {"a/", "[a]", "?", "*/"};

    for (size_t i = 0; i < 4; i++) {
        char glob[GLOB_MAX_SIZE + 1] = "", path[4096] = "/";

        while (strlen(glob) + strlen(fillers[i]) <= GLOB_MAX_SIZE) {
            strcat(glob, fillers[i]);
            strcat(path, fillers[i][1] == '/' ? "a/" : "a");
        }
        CHECK(COVERS(glob, path) && !COVERS(glob, "/a"));
    }
}

static bool slowly_covers(const char **glob, const char **path)
{
    if (!*glob)
        return true;
    if (!strcmp(*glob, "**"))
        return slowly_covers(glob + 1, path) ||
               (*path && slowly_covers(glob, path + 1));
    return *path && !fnmatch(*glob, *path, 0) &&
           slowly_covers(glob + 1, path + 1);
}

static void make_up(const char **names, char *text, const char *const *choices,
                    size_t choice_count)
{
    size_t count = 1 + random_below(5);

    for (size_t i = 0; i < count; i++) {
        names[i] = choices[random_below(choice_count)];
        text += sprintf(text, "/%s", names[i]);
    }
    names[count] = NULL;
}

static void test_against_fnmatch(void)
{
    static const char *const patterns[] = {"**", "**",    "*",     "a",   "b",
                                           "?",  "a*b",   "*a*",   "**b", "?*?",
                                           "ab", "[!a]*", "*[a-b]"};
    static const char *const names[] = {"a", "b", "c", "ab", "abab", "cba"};
    size_t covered = 0;

    for (int round = 0; round < 100000; round++) {
        const char *glob_names[7] = {"**"}, *path_names[6];
        char glob[64], path[64];
        bool is_anchored = random_below(2);

        make_up(glob_names + 1, glob, patterns, 13);
        make_up(path_names, path, names, 6);

        bool expected = slowly_covers(glob_names + is_anchored, path_names);
        CHECK(COVERS(glob + !is_anchored, path) == expected);
        covered += expected;
    }
    CHECK(covered > 10000 && covered < 90000);
}

int main(void)
{
    test_examples();
    test_names_beyond_ascii();
    test_directories_above();
    test_many_stars();
    test_the_longest_globs();
    test_against_fnmatch();
}
