#include "loader.h"

#include <errno.h>

#include "paths/text.h"
#include "rulefile.h"

static int add_options(struct loader *loader, enum filter_kind kind)
{
    const char *name = filter_kind_name(kind), *glob;
    struct storm_error *error = &loader->error;
    char shown[128];

    for (size_t i = 0; (glob = storm_stage_option(loader->stage, name, i));
         i++) {
        if (rules_add_filter(&loader->rules, kind, glob, 0, error) < 0) {
            text_shorten(shown, sizeof shown, glob);
            return storm_fail(error, EINVAL, "%s=%s: %s", name, shown,
                              error->message);
        }
    }
    return 0;
}

static void read_rules(void *context)
{
    struct loader *loader = context;
    const char *path = storm_stage_option(loader->stage, "rules", 0);
    int err = path ? rule_file_read(&loader->rules, path, &loader->error) : 0;

    loader->result = err ?: add_options(loader, FILTER_WATCH)
                         ?: add_options(loader, FILTER_ALERT);
}

static void adopt_rules(struct loader *loader)
{
    if (loader->result < 0)
        rules_free(&loader->rules);
    else
        watcher_set_rules(loader->watcher, &loader->rules);
}

int loader_load(struct loader *loader, struct storm_error *error)
{
    read_rules(loader);
    adopt_rules(loader);
    *error = loader->error;
    return loader->result;
}

static void reloaded(void *context)
{
    struct loader *loader = context;

    adopt_rules(loader);
    storm_report_finish(loader->report,
                        loader->result < 0 ? &loader->error : NULL);
    loader->report = NULL;
    if (loader->quiet)
        loader->quiet(loader->quiet_context);
}

int loader_reload(struct loader *loader, struct storm_report *report,
                  struct storm_error *error)
{
    if (!storm_stage_option(loader->stage, "rules", 0))
        return storm_fail(error, EINVAL,
                          "there is nothing to reload without rules=FILE");
    if (loader->report)
        return storm_fail(error, EAGAIN, "a reload is under way");
    loader->report = report;
    storm_report_hold(report);
    storm_work(read_rules, reloaded, loader);
    return 0;
}

void loader_quiesce(struct loader *loader, storm_callback_fn *done,
                    void *context)
{
    loader->quiet = done;
    loader->quiet_context = context;
    if (!loader->report)
        done(context);
}
