/* A plugin that misbehaves as its options, or its build, ask. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <storm/service.h>

#ifndef TRAITS
#define TRAITS 0
#endif

static void misbehave(const char *how)
{
    if (!strcmp(how, "crash"))
        abort();
    if (!strcmp(how, "exit"))
        exit(1);
    while (!strcmp(how, "hang"))
        pause();
    /* Both stop of themselves, should the agent not stop them. */
    for (int i = 0; !strcmp(how, "flood") && i < 200000; i++)
        printf("flood %d\n", i);
    for (int i = 0; !strcmp(how, "hog") && i < 128; i++)
        memset(storm_allocate(1 << 20), 1, 1 << 20);
    while (!strcmp(how, "hog"))
        pause();
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    (void)error;
    *self = stage;
    printf("%s\n", storm_stage_option(stage, "say", 0));
    misbehave(storm_stage_option(stage, "create", 0));
    return 0;
}

static void pass(void *stage, enum storm_op op, uint64_t offset, void *data,
                 size_t length)
{
    (void)offset;
    for (size_t i = 0; TRAITS & STORM_TRANSFORMS && i < length; i++)
        ((uint8_t *)data)[i] ^= 0xff;
    if (op == STORM_WRITE)
        misbehave(storm_stage_option(stage, "write", 0));
}

#ifdef FORMATS
/* With no open, the plugin takes any volume for one of its own. */
static int format(void *stage, struct storm_error *error)
{
    static const char mark[4096] = "unruly";

    return storm_disk_write(storm_stage_below(stage), 0, mark, sizeof mark,
                            error);
}
#endif

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "unruly",
    .options = STORM_OPTIONS({.name = "say", .fallback = "hello"},
                             {.name = "create", .fallback = "well"},
                             {.name = "write", .fallback = "well"}),
    .traits = TRAITS,
    .create = create,
    .pass = pass,
#ifdef FORMATS
    .format = format,
#endif
};
