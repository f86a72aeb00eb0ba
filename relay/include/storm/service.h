/* The interface between storm-relay and a service, built in or plugged in.
 *
 * A service receives block requests from above and sends requests to the disk
 * below it. One thread, the loop, owns every request. Nothing on it may block.
 * Slow work goes to a worker thread, which has blocking calls of its own. Each
 * declaration says where it runs; the default is the loop.
 *
 * A function that returns int gives 0 or a negative errno. Allocation never
 * fails: the relay aborts instead, and the initiator resends what was open. It
 * also aborts, with the reason, when it sees one of these rules broken.
 *
 * What a service prints goes to the relay's log, a line at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Within a major version, structs only grow at the end, and functions are only
 * added. A plugin runs in the relay that it was built for and in later ones. */
#define STORM_ABI_MAJOR 1

/* ---- Memory and errors (any thread) ---- */

/* malloc that never fails. Release it with free. */
void *storm_allocate(size_t size);

struct storm_error {
    int code; /* An errno. EAGAIN and ETIMEDOUT mean "try again later". */
    char message[508];
};

/* Fills in error and returns -code. The arguments may quote error->message. */
int storm_fail(struct storm_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- Hex (any thread) ---- */

/* text has room for 2 * length + 1 characters. */
void storm_hex_encode(char *text, const uint8_t *bytes, size_t length);
/* Returns the number of bytes, or -1 if text is not hex or does not fit. An
 * odd number of digits has a leading zero implied. */
int storm_hex_decode(uint8_t *bytes, size_t room, const char *text);

/* ---- Files that options name (in create, or on a worker) ---- */

/* Reads a file of at most limit bytes. *data ends with an extra NUL; free it.
 */
int storm_read_file(const char *path, size_t limit, char **data, size_t *length,
                    struct storm_error *error);
/* Leaves out what editors add: a byte order mark, and line ends at the end. */
char *storm_trim_text(char *text, size_t *length);

/* ---- Disks ---- */

struct storm_disk;

enum storm_disk_flag {
    STORM_READ_ONLY = 1 << 0,
    STORM_CAN_DISCARD = 1 << 1,
};

struct storm_geometry {
    uint64_t size;       /* Bytes; a multiple of block_size. It only grows. */
    uint32_t block_size; /* A power of two from 512 to 4096. */
    uint32_t flags;      /* enum storm_disk_flag */
};

/* Any thread; valid from the service's format or open onwards. */
const struct storm_geometry *storm_disk_geometry(const struct storm_disk *disk);

/* Rises whenever a leg that no service has taken may have lost writes that were
 * not flushed: its connection ended, or a flush failed. Such a leg reconnects
 * by itself, and a later flush says nothing of those writes. */
uint64_t storm_cache_losses(void);

/* Worker threads only: these block. Ranges are whole blocks. */
int storm_disk_read(struct storm_disk *disk, uint64_t offset, void *data,
                    size_t length, struct storm_error *error);
int storm_disk_write(struct storm_disk *disk, uint64_t offset, const void *data,
                     size_t length, struct storm_error *error);
int storm_disk_zero(struct storm_disk *disk, uint64_t offset, uint64_t length,
                    struct storm_error *error);
int storm_disk_flush(struct storm_disk *disk, struct storm_error *error);

/* ---- Requests ---- */

enum storm_op {
    STORM_READ,
    STORM_WRITE,
    STORM_FLUSH,   /* Makes every completed write durable. Has no range. */
    STORM_ZERO,    /* The range reads as zeroes afterwards. */
    STORM_DISCARD, /* A hint: the range reads as anything afterwards. */
    /* "The range has this class and these hints now", for what is learnt after
     * its data has passed. It has no data, changes none, and is never waited
     * for by the guest. Only a service that names it in its ops gets it. It
     * goes around any other that keeps bytes in their places, and ends, with
     * success, at the rest and at a leg. */
    STORM_CLASSIFY,
};

#define STORM_OP_BIT(op) (UINT64_C(1) << (op))
#define STORM_BASIC_OPS                                                        \
    (STORM_OP_BIT(STORM_READ) | STORM_OP_BIT(STORM_WRITE) |                    \
     STORM_OP_BIT(STORM_FLUSH))
/* Those that read or change data. STORM_CLASSIFY is not among them, nor is one
 * that is added later. */
#define STORM_ALL_OPS                                                          \
    (STORM_BASIC_OPS | STORM_OP_BIT(STORM_ZERO) | STORM_OP_BIT(STORM_DISCARD))

enum storm_io_flag {
    STORM_FUA = 1 << 0, /* Complete only once the data is durable. */
    /* A read that must see the storage itself, as a scrub or a lease must. A
     * cache answers it only with what it has yet to write back, and neither
     * keeps it nor reads ahead of it. */
    STORM_UNCACHED = 1 << 1,
};

/* What the blocks of a request are. A class or hint may be wrong, late or
 * hostile, so it may decide how fast data is served, but never which. Users may
 * give any number up to STORM_CLASS_MAX. Take a greater one for 0. */
enum storm_class {
    STORM_CLASS_OTHER = 0, /* A larger file, or nothing is known. */
    STORM_CLASS_UNDER_10MB = 1,
    STORM_CLASS_UNDER_5MB = 2,
    STORM_CLASS_UNDER_2MB = 3,
    STORM_CLASS_UNDER_1MB = 4,
    STORM_CLASS_METADATA = 5,
    STORM_CLASS_UNIQUE = 32, /* No other block has this content. */
};

#define STORM_CLASS_MAX 32

/* Pass over those that you do not know. */
enum storm_hint {
    STORM_HINT_JOURNAL = 1 << 0, /* Written once, and not worth keeping. */
    STORM_HINT_MAP = 1 << 1,     /* A store's own map. */
    STORM_HINT_BASE = 1 << 2,    /* A block that a snapshot has. */
    STORM_HINT_COPY = 1 << 3,    /* What is read is likely to be written. */
    /* The class is a guess, which STORM_CLASSIFY is likely to correct. */
    STORM_HINT_PROVISIONAL = 1 << 4,
};

/* Only the relay allocates these. Requests that are open at the same time may
 * take effect in any order. */
struct storm_io {
    uint32_t op;       /* enum storm_op */
    uint32_t flags;    /* enum storm_io_flag */
    uint32_t io_class; /* enum storm_class, for the services below. */
    uint64_t offset;   /* Bytes; whole blocks, within the disk. */
    uint64_t length;
    void *data; /* Lent until completion. Never alter the data of a write. */
    uint32_t hints; /* enum storm_hint */
};

/* Gives a request back to its maker. Never runs inside storm_io_submit. */
typedef void storm_done_fn(void *context, struct storm_io *io, int err);

/* A read or write with no data is given a buffer, which is freed with it. */
struct storm_io *storm_io_new(enum storm_op op, uint64_t offset,
                              uint64_t length, void *data);
/* A new request like io, with its buffer or a fresh one of the same size. */
struct storm_io *storm_io_clone(const struct storm_io *io, bool own_buffer);
/* Says that clone only serves io, which stays open until clone is back. If io
 * is aborted, clone may then fail with ECANCELED instead of waiting for absent
 * storage. A forwarded request needs no tie. */
void storm_io_tie(struct storm_io *clone, const struct storm_io *io);
/* Whether the initiator has given up on a request, or on one that it is tied
 * to. Nothing new starts until that has ended, so a service that keeps it for
 * long should look now and then, and fail it with ECANCELED. */
bool storm_io_is_aborted(const struct storm_io *io);
/* Makes your own request count as aborted once storm_cache_losses is no longer
 * this number. So a leg does not send it after it has reconnected. */
void storm_io_abort_on_loss(struct storm_io *io, uint64_t losses);
void storm_io_free(struct storm_io *io);

/* Starts a request that you made. */
void storm_io_submit(struct storm_disk *disk, struct storm_io *io,
                     storm_done_fn *done, void *context);
/* Hands on a request that you received, unaltered but for its class and hints.
 * The result goes straight up. */
void storm_io_forward(struct storm_disk *disk, struct storm_io *io);
/* Ends a request that you received: once, after its clones are back. */
void storm_io_complete(struct storm_io *io, int err);

/* ---- Timers, descriptors and workers ---- */

typedef void storm_callback_fn(void *context);

/* The milliseconds that timers count, as of this turn of the loop. */
uint64_t storm_now(void);

struct storm_timer;

struct storm_timer *storm_timer_new(storm_callback_fn *expired, void *context);
/* Fires once. Starting a running timer moves it. */
void storm_timer_start(struct storm_timer *timer, uint64_t milliseconds);
/* Likewise, but at the end of this turn, once the requests and answers that it
 * brought have been seen. The loop waits for nothing in between. */
void storm_timer_soon(struct storm_timer *timer);
void storm_timer_free(struct storm_timer *timer);

struct storm_watch;

/* Calls ready in each turn in which fd, a socket or pipe that does not block,
 * can be read or has ended. The watch owns fd, and freeing it closes that. */
struct storm_watch *storm_watch_new(int fd, storm_callback_fn *ready,
                                    void *context);
/* While it is paused, only the end of fd wakes the loop. */
void storm_watch_pause(struct storm_watch *watch, bool paused);
void storm_watch_free(struct storm_watch *watch);

/* Runs work on a thread of its own, then done on the loop. */
void storm_work(storm_callback_fn *work, storm_callback_fn *done,
                void *context);

/* ---- Making writes wait ---- */

/* While a gate is closed, a write, zero or discard that comes to its disk waits
 * there. If it is aborted meanwhile (see storm_io_tie), it fails with ECANCELED
 * and never takes effect. Reads and flushes pass. */
struct storm_gate;

/* In create. The gate starts open. A volume has at most one. */
int storm_gate_new(struct storm_disk *disk, struct storm_gate **gate,
                   struct storm_error *error);
/* drained may be NULL. It is called when all that had passed has ended, unless
 * the gate opens first. */
void storm_gate_close(struct storm_gate *gate, storm_callback_fn *drained,
                      void *context);
void storm_gate_open(struct storm_gate *gate);
/* In destroy. */
void storm_gate_free(struct storm_gate *gate);

/* ---- Stages: one service on one volume ---- */

struct storm_stage;

/* Any thread. The value given for the index'th use of an option, else its
 * fallback (for index 0), else NULL. It lives as long as the stage. */
const char *storm_stage_option(const struct storm_stage *stage,
                               const char *name, size_t index);
/* Any thread. Reads an option as a whole number from low to high, which may end
 * in K, M, G or T (powers of 1024). With no value, *number stays as it is. */
int storm_stage_number(const struct storm_stage *stage, const char *name,
                       uint64_t low, uint64_t high, uint64_t *number,
                       struct storm_error *error);
/* In create. The key that came over the control socket, or NULL. */
const void *storm_stage_key(const struct storm_stage *stage, size_t *length);
/* Any thread. The next service down, or the volume. */
struct storm_disk *storm_stage_below(const struct storm_stage *stage);
/* In create. A further iSCSI volume, connected before format and open. */
int storm_stage_add_leg(struct storm_stage *stage, const char *url,
                        struct storm_disk **leg, struct storm_error *error);
/* Announces that the service now exports more. */
void storm_stage_grow(struct storm_stage *stage, uint64_t size);

/* Worker, in format or open, for a service that does that work on the loop.
 * Calls begin there, and waits for storm_stage_hand_back. The service may keep
 * timers and I/O going from then on, so quiesce follows even if start does not.
 */
void storm_stage_hand_over(struct storm_stage *stage, storm_callback_fn *begin,
                           void *context);
void storm_stage_hand_back(struct storm_stage *stage);

enum storm_purpose {
    STORM_TO_SERVE, /* Or to import. */
    STORM_TO_READ,  /* --check, --export: write nothing; another may serve. */
    STORM_TO_FORMAT,
    STORM_TO_ERASE,
    STORM_TO_CHOOSE,
};

enum storm_run_flag {
    STORM_FORCED = 1 << 0,           /* --force was given. */
    STORM_BELOW_TRANSFORM = 1 << 1,  /* The stage does not see plaintext. */
    STORM_BELOW_DATA_OWNER = 1 << 2, /* --format is for a service above too. */
    STORM_CHECKING = 1 << 3,         /* It is --check that reads. */
    STORM_IMPORTING = 1 << 4,        /* It is --import that serves. */
    STORM_CLASSIFIED = 1 << 5,       /* An insight above it gives classes. */
    STORM_CLASSES_WANTED_BELOW = 1 << 6, /* A stage below it uses them. */
};

/* What the relay was started for, and where the stage stands in it. */
struct storm_run {
    uint32_t purpose;     /* enum storm_purpose */
    uint32_t flags;       /* enum storm_run_flag */
    const char *choice;   /* The NAME of --choose, or NULL. */
    uint64_t patience_ms; /* How long a request may wait for absent storage. */
    /* The LUN that the relay was given, whatever lies between. Only for its
     * geometry, whose size is 0 until it has connected. */
    const struct storm_disk *backend;
};

/* Any thread; valid from create onwards. */
const struct storm_run *storm_stage_run(const struct storm_stage *stage);

/* ---- One volume out of several legs (for a service with assemble) ---- */

/* A leg is the disk below the last stage, or one from storm_stage_add_leg. */
struct storm_leg_state {
    const char *url; /* iscsi://HOST:PORT/IQN/LUN, without the user. */
    bool is_connected;
    /* Why it is not. The code is 0 until the first attempt has ended. */
    struct storm_error trouble;
    uint8_t
        identity[32]; /* A hash of the LUN's names, once it has connected. */
};

/* It lives as long as the leg, and is kept up to date. */
const struct storm_leg_state *storm_leg_state(const struct storm_disk *leg);
/* Whether two legs that have connected are known to lead to one LUN. */
bool storm_leg_is_same(const struct storm_disk *a, const struct storm_disk *b);

/* In create. From now on the service deals with the leg's outages:
 *
 * - The relay starts without it, and dials for ever. Its size is 0 until it has
 *   connected. Later it accepts only the same LUN, and no smaller.
 * - When the connection ends, open requests fail with ENOTCONN, as do new ones
 *   until there is another. Nothing is sent again. A write that failed may
 *   still land, but not once the leg is connected again.
 * - A request has no deadline. A target that has fallen silent is given up
 *   after patience_ms, or some 18 s if that is more.
 *
 * changed runs after each change of is_connected or trouble, from assemble
 * until quiesce is done, and never inside a call of the service's. It tells of
 * a connection's end before the requests that this fails come back. */
void storm_leg_take(struct storm_disk *leg, uint64_t patience_ms,
                    storm_callback_fn *changed, void *context);
/* Ends the connection of a leg that was taken, if it has one. why becomes its
 * trouble. */
void storm_leg_reset(struct storm_disk *leg, const char *why);

/* In assemble, or later. A local file as a disk of this size, in blocks of 512
 * bytes; what lies past the file's end reads as zeroes. It is locked until the
 * relay ends (EBUSY: another has it). Only STORM_TO_FORMAT and STORM_TO_CHOOSE
 * create it (ENOENT). For STORM_TO_READ it is read-only, and not locked. Once
 * path names another file or none, flushes and FUA writes fail with ESTALE. */
int storm_stage_open_file(struct storm_stage *stage, const char *path,
                          uint64_t size, struct storm_disk **file,
                          struct storm_error *error);

/* Ends assemble, perhaps inside it. error is NULL for success; then exported is
 * the volume's geometry, and identity has the 32 bytes that its serial number
 * comes from: the back end's, as recorded. STORM_TO_CHOOSE needs neither. */
void storm_stage_assembled(struct storm_stage *stage,
                           const struct storm_geometry *exported,
                           const uint8_t *identity,
                           const struct storm_error *error);

/* ---- Versions (for a service that keeps snapshots or clones) ---- */

/* A label tells one version from another, and from what it was before a
 * rollback. It enters the serial number, so that a relay above, which may have
 * cached some of the one, refuses the other. The empty label changes nothing.
 */
#define STORM_LABEL_SIZE 64

/* Before start. Labels what the stage exports. */
void storm_stage_label(struct storm_stage *stage, const char *label);
/* Ends the relay as SIGTERM does: quiesce follows that of the services above.
 * Fails if an initiator is logged in, or went away without logging out. */
int storm_stage_stop(struct storm_stage *stage, struct storm_error *error);

/* Hashes, for a service that keeps some of the volume's data elsewhere. */
struct storm_footing {
    uint8_t
        volume[32]; /* Of the LUN's names, as the last service knows them. */
    /* Of the labels below the stage, and the services there that own data. */
    uint8_t version[32];
};

/* Any thread, from format or open onwards. */
void storm_stage_identify(const struct storm_stage *stage,
                          struct storm_footing *identity);

/* A further disk of the service's. submit gets the context for self, and
 * otherwise what the service's own submit would. */
struct storm_disk *storm_disk_new(struct storm_stage *stage,
                                  const struct storm_geometry *geometry,
                                  const char *label,
                                  void (*submit)(void *, struct storm_io *),
                                  void *context);
void storm_disk_grow(struct storm_disk *disk, uint64_t size);
/* Once none of its requests is open. */
void storm_disk_free(struct storm_disk *disk);

/* ---- The guest's data, from below a service that transforms it ---- */

/* In open, for a service with STORM_TRANSFORMS: each byte is kept at its own
 * offset plus shift. */
void storm_stage_keep_order(struct storm_stage *stage, uint64_t shift);

/* It never grows. */
struct storm_plaintext {
    /* Read-only. Free it with storm_disk_free. Once the relay is stopping, its
     * reads fail with ECANCELED. */
    struct storm_disk *disk;
    /* Whether each byte comes to this stage at its offset plus shift. */
    bool is_in_order;
    uint64_t shift;
    char transforms[256]; /* The services in between, such as "a,b". */
};

/* After start. The volume as it is before any service transforms it. */
void storm_stage_plaintext(struct storm_stage *stage,
                           struct storm_plaintext *plaintext);

/* ---- Events and status ---- */

enum storm_severity {
    STORM_INFO,
    STORM_WARNING,
    STORM_ERROR,
    STORM_CRITICAL,
};

/* A list of fields ends with one that has no name. */
struct storm_field {
    const char *name;
    const char *text; /* When NULL, the value is number. */
    int64_t number;
};

#define STORM_FIELDS(...) ((const struct storm_field[]){__VA_ARGS__, {0}})
#define STORM_TEXT(name, text) ((struct storm_field){name, text, 0})
#define STORM_NUMBER(name, number)                                             \
    ((struct storm_field){name, NULL, (int64_t)(number)})

/* Any thread. fields may be NULL. */
void storm_stage_event(const struct storm_stage *stage,
                       enum storm_severity severity, const char *type,
                       const struct storm_field *fields);

/* The answer to a status or control command. */
struct storm_report;

void storm_report_add(struct storm_report *report,
                      const struct storm_field *fields);
/* Adds an object with these fields to the end of a list, which the first call
 * makes. With fields NULL it only makes the list, so that it can be empty. */
void storm_report_append(struct storm_report *report, const char *list,
                         const struct storm_field *fields);
/* In command, which then returns 0: keeps the answer back, and the report
 * valid, until storm_report_finish. */
void storm_report_hold(struct storm_report *report);
/* Sends an answer that was held. error is NULL for success. */
void storm_report_finish(struct storm_report *report,
                         const struct storm_error *error);

/* ---- Services ---- */

enum storm_option_flag {
    STORM_REQUIRED = 1 << 0,
    STORM_REPEATABLE = 1 << 1,
};

struct storm_option {
    const char *name;
    const char *choices;  /* Such as "on|off"; NULL allows any text. */
    const char *fallback; /* The value when none is given, or NULL. */
    uint32_t flags;       /* enum storm_option_flag */
    const char *description;
};

/* What StorM must know to keep a volume readable when its chain changes. */
enum storm_trait {
    /* It keeps data of its own on the volume. Implied by format. */
    STORM_KEEPS_FORMAT = 1 << 0,
    /* What it stores is not what was written, or not at the same place. */
    STORM_TRANSFORMS = 1 << 1,
    /* It reads the guest's data, so no service above it may transform. */
    STORM_NEEDS_PLAINTEXT = 1 << 2,
    /* It reads classes, so a stack that does not name insight gets one. */
    STORM_USES_CLASSES = 1 << 3,
};

/* A service needs a name, and either submit or pass. The rest is optional. */
struct storm_service {
    uint32_t abi_major; /* STORM_ABI_MAJOR */
    uint32_t size;      /* sizeof(struct storm_service), as compiled. */
    const char *name;
    const struct storm_option *options; /* Ends with one that has no name. */

    /* What submit understands, if more than STORM_BASIC_OPS. The rest never
     * slips past: a zero arrives as writes, and discard is not offered. */
    uint64_t ops;

    /* Reads the options. No I/O is possible yet. Sets *self, for the other
     * callbacks; without create, they are given the stage. */
    int (*create)(struct storm_stage *stage, void **self,
                  struct storm_error *error);

    /* Worker. Lays down what the service keeps on the blank disk below. Write
     * the first 4096 bytes last, after a flush: until then, a format that is
     * cut short can be run again. */
    int (*format)(void *self, struct storm_error *error);

    /* Worker. Gets ready to serve, and writes nothing. exported starts as the
     * geometry of the disk below. */
    int (*open)(void *self, struct storm_geometry *exported,
                struct storm_error *error);

    /* Serving begins: timers and the service's own I/O may start. */
    void (*start)(void *self);

    /* Owns io until it completes or forwards it. May come before start. */
    void (*submit)(void *self, struct storm_io *io);

    /* The disk below grew, or one of the service's legs. Call storm_stage_grow
     * when ready to follow, even if the size is to stay as it is. Without
     * resize, a service follows at once, unless it has open or start: then it
     * keeps its size until the relay starts again. */
    void (*resize)(void *self);

    /* No request from above is open. Finish the service's own I/O, timers and
     * workers, write out what it holds, then call done. */
    void (*quiesce)(void *self, storm_callback_fn *done, void *context);

    void (*status)(void *self, struct storm_report *report);
    int (*command)(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error);

    /* Follows every create that succeeded. */
    void (*destroy)(void *self);

    const char *description; /* One line, for those who choose services. */
    uint64_t traits;         /* enum storm_trait */

    /* Sees bytes on their way: down for STORM_WRITE, up for STORM_READ. With
     * STORM_TRANSFORMS it may rewrite them in place. A run has any offset and
     * length, and runs come in any order. Passive mode needs pass and never
     * calls submit; active mode calls pass only if there is no submit. */
    void (*pass)(void *self, enum storm_op op, uint64_t offset, void *data,
                 size_t length);

    /* In place of format and open, for a service that makes one volume out of
     * several legs. It must be the last, and the services above, --format and
     * --erase take what it exports for the volume. Does on the loop what
     * storm_stage_run asks, and then calls storm_stage_assembled. Requests may
     * follow a success, for any purpose but STORM_TO_CHOOSE; start does only to
     * serve or copy. quiesce follows in every case, and no request after it. */
    void (*assemble)(void *self);

    /* Gives a version other than the one that is served, from storm_disk_new,
     * for the relay to export. Each is closed before quiesce. */
    int (*open_version)(void *self, const char *name, struct storm_disk **disk,
                        struct storm_error *error);
    void (*close_version)(void *self, struct storm_disk *disk);

    /* With STORM_USES_CLASSES: whether these options want them after all. It
     * comes before create, and may only read options. */
    bool (*wants_classes)(const struct storm_stage *stage);

    /* Worker. --erase has wiped the volume: wipes what the service keeps of it
     * on further legs. open has not run if the volume was blank already. */
    int (*erase)(void *self, struct storm_error *error);
};

/* What a plugin defines:
 *
 *     const struct storm_service storm_plugin = {
 *         STORM_ABI,
 *         .name = "mine",
 *         .options = STORM_OPTIONS({.name = "colour"}),
 *         .pass = pass,
 *     };
 */
extern const struct storm_service storm_plugin;

#define STORM_ABI                                                              \
    .abi_major = STORM_ABI_MAJOR, .size = sizeof(struct storm_service)
#define STORM_OPTIONS(...) ((const struct storm_option[]){__VA_ARGS__, {0}})

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
