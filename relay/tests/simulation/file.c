/* A local file, which is the store whose name is its path. */
#include <errno.h>
#include <stdlib.h>

#include "core/disk.h"
#include "storage.h"

#define HUNG_POLL (200 * MS)

struct file {
    struct storm_disk disk;
    struct storage *store;
};

struct access {
    struct storage *store;
    struct process *process;
    struct storm_io *io;
    bool is_done;
    int err;
    struct alarm progress;
};

static void progress(struct alarm *alarm)
{
    struct access *access = CONTAINER(alarm, struct access, progress);

    if (!access->process->is_alive) {
        free(access);
    } else if (access->store->ailment == HUNG) {
        alarm_set(alarm, HUNG_POLL);
    } else if (!access->is_done) {
        access->err = storage_execute(access->store, access->io);
        access->is_done = true;
        alarm_set(alarm, storage_delay(access->store));
    } else {
        turn_begin(access->process);
        storm_io_complete(access->io, access->err);
        free(access);
        turn_end();
    }
}

static void submit(struct storm_disk *disk, struct storm_io *io)
{
    struct access *access = NEW(struct access);

    access->store = CONTAINER(disk, struct file, disk)->store;
    access->process = running;
    access->io = io;
    access->progress.ring = progress;
    alarm_set(&access->progress, storage_delay(access->store));
}

int storm_stage_open_file(struct storm_stage *stage, const char *path,
                          uint64_t size, struct storm_disk **disk,
                          struct storm_error *error)
{
    enum storm_purpose purpose = storm_stage_run(stage)->purpose;
    struct storage *store = storage_find(path);

    store->exists |= purpose == STORM_TO_FORMAT || purpose == STORM_TO_CHOOSE;
    if (!store->exists)
        return storm_fail(error, ENOENT, "there is no file %s", path);
    if (purpose != STORM_TO_READ) {
        if (store->locker && store->locker->is_alive)
            return storm_fail(error, EBUSY, "another relay has %s", path);
        store->locker = running;
    }

    struct file *file = NEW(struct file);
    file->store = store;
    file->disk.geometry = (struct storm_geometry){
        size, SECTOR, purpose == STORM_TO_READ ? STORM_READ_ONLY : 0};
    file->disk.submit = submit;
    *disk = &file->disk;
    return 0;
}
