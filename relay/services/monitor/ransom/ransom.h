/* Ransomware protection: the part of the monitor that judges what is written,
 * and holds it back. The monitor calls each of these from its own callback, or
 * its observer's, of the same name. */
#pragma once

#include <storm/view.h>

struct ransom;

/* Reads the options ransomware, state and held. */
int ransom_create(struct storm_stage *stage, struct storm_view *view,
                  struct ransom **ransom, struct storm_error *error);
void ransom_start(struct ransom *ransom);
/* Calls storm_view_submit, at once or when it has seen what io overwrites. */
void ransom_submit(struct ransom *ransom, struct storm_io *io);
/* Calls storm_view_proceed, at once or when it has judged the commit. */
void ransom_review(struct ransom *ransom,
                   const struct storm_change *const *changes, size_t count);
/* Comes before the view's. */
void ransom_quiesce(struct ransom *ransom, storm_callback_fn *done,
                    void *context);
void ransom_status(struct ransom *ransom, struct storm_report *report);
/* incident, release, dismiss, freeze and thaw. It refuses any other action. */
int ransom_command(struct ransom *ransom, const char *action,
                   const char *argument, struct storm_report *report,
                   struct storm_error *error);
void ransom_destroy(struct ransom *ransom);
