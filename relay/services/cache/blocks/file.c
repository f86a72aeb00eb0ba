#include "file.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "claim.h"
#include "table.h"

/* Blocks are written when this much is staged, or after this long. */
#define WRITE_BYTES MIB
#define WRITE_MS 10
#define MOST_READERS 8
/* After this long, the storage is likely to answer sooner. */
#define PATIENCE_MS 250
#define STOP_MS 2000

struct stage {
    uint32_t slot, serial;
    int err;
};

struct reading {
    struct file *file;
    uint64_t began;
    file_read_fn *done; /* NULL once it is overdue. */
    void *context;
    bool is_running;
    int err;
    uint8_t *data;
    TAILQ_ENTRY(reading) link;
    size_t count;
    uint32_t slots[];
};

struct file {
    int fd;
    uint32_t block_size;
    uint64_t keep_free;

    /* A ring. A worker has from first to writing, and the rest waits. */
    struct stage *stages;
    uint8_t *staged;
    uint32_t room, batch;
    uint64_t first, writing, end;
    struct storm_timer *write_timer;
    file_written_fn *written;
    void *context;

    TAILQ_HEAD(, reading) readings; /* Oldest first. */
    unsigned readers, overdue;
    struct storm_timer *read_timer;

    bool is_stopping;
    struct storm_timer *stop_timer;
    storm_callback_fn *stopped;
    void *stopped_context;
};

static bool is_writing(const struct file *file)
{
    return file->writing > file->first;
}

static void report_stop(void *context)
{
    struct file *file = context;
    storm_callback_fn *stopped = file->stopped;

    file->stopped = NULL;
    if (stopped)
        stopped(file->stopped_context);
}

static void check_stopped(struct file *file)
{
    if (file->is_stopping && !file->readers && !is_writing(file))
        storm_timer_soon(file->stop_timer);
}

/* ---- Writing ---- */

static uint8_t *staged_at(const struct file *file, uint32_t index)
{
    return file->staged + (size_t)index * file->block_size;
}

/* Returns how much was written. If that is not all, errno says why. */
static size_t write_fully(int fd, const void *data, size_t length, off_t offset)
{
    size_t done = 0;

    while (done < length) {
        ssize_t moved =
            pwrite(fd, (const char *)data + done, length - done, offset + done);

        if (moved < 0)
            break;
        done += moved;
    }
    return done;
}

/* On a worker. The first slot that the file may not have now. */
static uint64_t slot_limit(const struct file *file)
{
    struct statvfs disk;
    struct stat facts;

    if (!file->keep_free)
        return UINT64_MAX;
    if (fstat(file->fd, &facts) < 0 || fstatvfs(file->fd, &disk) < 0)
        return 0;
    return (facts.st_size +
            excess(disk.f_bavail * disk.f_frsize, file->keep_free)) /
           file->block_size;
}

/* On a worker. The magic goes first each time, in case the file was emptied. */
static void write_staged(void *context)
{
    const struct file *file = context;
    uint64_t limit = slot_limit(file);

    write_fully(file->fd, FILE_MAGIC, sizeof FILE_MAGIC, 0);
    for (uint64_t at = file->first, count; at < file->writing; at += count) {
        uint32_t index = at % file->room;
        struct stage *run = &file->stages[index];

        count = 1;
        while (at + count < file->writing && index + count < file->room &&
               run[count].slot == run->slot + count && run[count].slot < limit)
            count++;

        size_t length = 0;
        errno = ENOSPC;
        if (run->slot < limit)
            length = write_fully(file->fd, staged_at(file, index),
                                 count * file->block_size,
                                 (off_t)run->slot * file->block_size);
        for (size_t i = length / file->block_size; i < count; i++)
            run[i].err = -errno;
    }
}

static void start_writing(void *context);

static void plan_writing(struct file *file)
{
    if (file->end - file->first >= file->batch)
        start_writing(file);
    else if (file->end > file->first)
        storm_timer_start(file->write_timer, WRITE_MS);
}

static void staged_were_written(void *context)
{
    struct file *file = context;

    for (; is_writing(file); file->first++) {
        const struct stage *stage = &file->stages[file->first % file->room];

        file->written(file->context, stage->slot, stage->serial, stage->err);
    }
    if (file->first == file->end) /* So a quiet cache uses little memory. */
        file->first = file->writing = file->end = 0;
    plan_writing(file);
    check_stopped(file);
}

static void start_writing(void *context)
{
    struct file *file = context;

    if (is_writing(file) || file->is_stopping || file->first == file->end)
        return;
    file->writing = file->end;
    storm_work(write_staged, staged_were_written, file);
}

bool file_has_room(const struct file *file)
{
    return file->end - file->first < file->room;
}

uint32_t file_stage(struct file *file, uint32_t slot, uint32_t serial,
                    const void *data)
{
    uint32_t index = file->end++ % file->room;
    uint64_t waiting = file->end - file->first;

    file->stages[index] = (struct stage){slot, serial, 0};
    memcpy(staged_at(file, index), data, file->block_size);
    if (waiting == 1 || waiting == file->batch)
        plan_writing(file);
    return index + 1;
}

const void *file_staged(const struct file *file, uint32_t staged)
{
    return staged_at(file, staged - 1);
}

/* ---- Reading ---- */

bool file_read_now(const struct file *file, uint32_t slot, size_t count,
                   void *data)
{
    struct iovec all = {data, count * file->block_size};

    return preadv2(file->fd, &all, 1, (off_t)slot * file->block_size,
                   RWF_NOWAIT) == (ssize_t)all.iov_len;
}

/* On a worker. What the file lacks stays zero. */
static void read_slots(void *context)
{
    struct reading *reading = context;
    size_t size = reading->file->block_size;

    for (size_t at = 0, count; at < reading->count; at += count) {
        const uint32_t *run = &reading->slots[at];

        count = 1;
        while (at + count < reading->count && run[count] == *run + count)
            count++;
        if (pread(reading->file->fd, reading->data + at * size, count * size,
                  (off_t)*run * size) < 0)
            reading->err = -errno;
    }
}

static void end_reading(struct reading *reading)
{
    TAILQ_REMOVE(&reading->file->readings, reading, link);
    free(reading->data);
    free(reading);
}

static void start_readers(struct file *file);

static void slots_were_read(void *context)
{
    struct reading *reading = context;
    struct file *file = reading->file;

    if (reading->done)
        reading->done(reading->context, reading->data, reading->err);
    else
        file->overdue--;
    file->readers--;
    end_reading(reading);
    start_readers(file);
    check_stopped(file);
}

static void start_readers(struct file *file)
{
    struct reading *reading;

    TAILQ_FOREACH(reading, &file->readings, link) {
        if (file->readers == MOST_READERS || file->is_stopping)
            break;
        if (reading->is_running)
            continue;
        reading->is_running = true;
        reading->data = reserve(reading->count, file->block_size);
        file->readers++;
        storm_work(read_slots, slots_were_read, reading);
    }
}

static void give_up_on_overdue(void *context)
{
    struct file *file = context;
    struct reading *reading, *next;

    for (reading = TAILQ_FIRST(&file->readings); reading; reading = next) {
        next = TAILQ_NEXT(reading, link);
        if (reading->done && storm_now() < reading->began + PATIENCE_MS) {
            storm_timer_start(file->read_timer,
                              reading->began + PATIENCE_MS - storm_now());
            return;
        }
        if (!reading->done)
            continue;
        reading->done(reading->context, NULL, 0);
        reading->done = NULL;
        if (reading->is_running)
            file->overdue++;
        else
            end_reading(reading);
    }
}

void file_read(struct file *file, const uint32_t *slots, size_t count,
               file_read_fn *done, void *context)
{
    struct reading *reading =
        storm_allocate(sizeof *reading + count * sizeof *slots);

    *reading = (struct reading){.file = file,
                                .began = storm_now(),
                                .done = done,
                                .context = context,
                                .count = count};
    memcpy(reading->slots, slots, count * sizeof *slots);
    if (TAILQ_EMPTY(&file->readings))
        storm_timer_start(file->read_timer, PATIENCE_MS);
    TAILQ_INSERT_TAIL(&file->readings, reading, link);
    start_readers(file);
}

bool file_is_slow(const struct file *file)
{
    return file->overdue;
}

/* ---- Life ---- */

struct file *file_new(int fd, uint32_t block_size, uint32_t slots,
                      uint64_t keep_free, file_written_fn *written,
                      void *context)
{
    struct file *file = NEW(struct file);

    file->fd = fd;
    file->block_size = block_size;
    file->keep_free = keep_free;
    file->room = MIN(FILE_MOST_STAGED / block_size, 2 * slots);
    file->batch = MIN(WRITE_BYTES / block_size, slots / 2);
    file->stages = reserve(file->room, sizeof *file->stages);
    file->staged = reserve(file->room, block_size);
    file->written = written;
    file->context = context;
    file->write_timer = storm_timer_new(start_writing, file);
    file->read_timer = storm_timer_new(give_up_on_overdue, file);
    file->stop_timer = storm_timer_new(report_stop, file);
    TAILQ_INIT(&file->readings);
    return file;
}

size_t file_memory(const struct file *file)
{
    return file->room * (sizeof *file->stages + file->block_size);
}

void file_stop(struct file *file, storm_callback_fn *done, void *context)
{
    file->is_stopping = true;
    file->stopped = done;
    file->stopped_context = context;
    storm_timer_start(file->stop_timer, STOP_MS);
    check_stopped(file);
}

void file_free(struct file *file)
{
    storm_timer_free(file->write_timer);
    storm_timer_free(file->read_timer);
    storm_timer_free(file->stop_timer);
    /* A worker that hangs has it until the process ends. */
    if (file->readers || is_writing(file))
        return;
    while (ftruncate(file->fd, 0) < 0 && errno == EINTR)
        continue;
    close(file->fd);
    free(file->stages);
    free(file->staged);
    free(file);
}
