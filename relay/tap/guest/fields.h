/* The members of the kernel's structs that the tap reads. */
#pragma once

#define NEEDED_FIELDS(X)                                                       \
    X(TASK_STACK, "task_struct", "stack")                                      \
    X(TASK_MEMORY, "task_struct", "mm")                                        \
    X(TASK_FILES, "task_struct", "files")                                      \
    X(TASK_PLACES, "task_struct", "fs")                                        \
    X(TASK_PID, "task_struct", "tgid")                                         \
    X(TASK_NAME, "task_struct", "comm")                                        \
    X(TASK_START, "task_struct", "start_time")                                 \
    X(TASK_EXECS, "task_struct", "self_exec_id")                               \
    X(TASK_LEADER, "task_struct", "group_leader")                              \
    X(TASK_PARENT, "task_struct", "real_parent")                               \
    X(TASK_CHILDREN, "task_struct", "children.next")                           \
    X(TASK_SIBLING, "task_struct", "sibling.next")                             \
    X(MEMORY_TABLES, "mm_struct", "pgd")                                       \
    X(MEMORY_ARGUMENTS, "mm_struct", "arg_start")                              \
    X(MEMORY_ARGUMENTS_END, "mm_struct", "arg_end")                            \
    X(MEMORY_PROGRAM, "mm_struct", "exe_file")                                 \
    X(PLACES_ROOT_MOUNT, "fs_struct", "root.mnt")                              \
    X(PLACES_ROOT_ENTRY, "fs_struct", "root.dentry")                           \
    X(PLACES_HERE_MOUNT, "fs_struct", "pwd.mnt")                               \
    X(PLACES_HERE_ENTRY, "fs_struct", "pwd.dentry")                            \
    X(FILES_TABLE, "files_struct", "fdt")                                      \
    X(TABLE_SIZE, "fdtable", "max_fds")                                        \
    X(TABLE_SLOTS, "fdtable", "fd")                                            \
    X(FILE_INODE, "file", "f_inode")                                           \
    X(FILE_MAPPING, "file", "f_mapping")                                       \
    X(FILE_MOUNT, "file", "f_path.mnt")                                        \
    X(FILE_ENTRY, "file", "f_path.dentry")                                     \
    X(FILE_FLAGS, "file", "f_flags")                                           \
    X(FILE_MODE, "file", "f_mode")                                             \
    X(FILE_POSITION, "file", "f_pos")                                          \
    X(FILE_AHEAD_START, "file", "f_ra.start")                                  \
    X(FILE_AHEAD_SIZE, "file", "f_ra.size")                                    \
    X(FILE_PRIVATE, "file", "private_data")                                    \
    X(INODE_MODE, "inode", "i_mode")                                           \
    X(INODE_FLAGS, "inode", "i_flags")                                         \
    X(INODE_NUMBER, "inode", "i_ino")                                          \
    X(INODE_GENERATION, "inode", "i_generation")                               \
    X(INODE_LINKS, "inode", "i_nlink")                                         \
    X(INODE_SIZE, "inode", "i_size")                                           \
    X(INODE_SUPER, "inode", "i_sb")                                            \
    X(SUPER_DEVICE, "super_block", "s_dev")                                    \
    X(SUPER_FLAGS, "super_block", "s_flags")                                   \
    X(SUPER_MAGIC, "super_block", "s_magic")                                   \
    X(SUPER_TYPE, "super_block", "s_type")                                     \
    X(TYPE_FLAGS, "file_system_type", "fs_flags")                              \
    X(ENTRY_WHOLE, "dentry", "")                                               \
    X(ENTRY_PARENT, "dentry", "d_parent")                                      \
    X(ENTRY_NAME, "dentry", "d_name.name")                                     \
    X(ENTRY_NAME_LENGTH, "dentry", "d_name.len")                               \
    X(MOUNT_PUBLIC, "mount", "mnt")                                            \
    X(MOUNT_ROOT, "mount", "mnt.mnt_root")                                     \
    X(MOUNT_PARENT, "mount", "mnt_parent")                                     \
    X(MOUNT_POINT, "mount", "mnt_mountpoint")                                  \
    X(MAPPING_TREE, "address_space", "i_pages.xa_head")                        \
    X(MAPPING_PAGES, "address_space", "nrpages")                               \
    X(MAPPING_USERS, "address_space", "i_mmap.rb_root.rb_node")                \
    X(NODE_WHOLE, "xa_node", "")                                               \
    X(NODE_SHIFT, "xa_node", "shift")                                          \
    X(NODE_SLOTS, "xa_node", "slots")                                          \
    X(NODE_MARKS, "xa_node", "marks")                                          \
    X(PAGE_WHOLE, "page", "")                                                  \
    X(PAGE_FLAGS, "page", "flags")

/* A kernel may be built without these. Then they read as 0. */
#define OPTIONAL_FIELDS(X)                                                     \
    X(TASK_BYTES_READ, "task_struct", "ioac.read_bytes")                       \
    X(TASK_RINGS, "task_struct", "io_uring")                                   \
    X(RINGS_REGISTERED, "io_uring_task", "registered_rings")                   \
    X(RING_FLAGS, "io_ring_ctx", "flags")                                      \
    X(RING_SHARED, "io_ring_ctx", "rings")                                     \
    X(RING_ORDER, "io_ring_ctx", "sq_array")                                   \
    X(RING_REQUESTS, "io_ring_ctx", "sq_sqes")                                 \
    X(RING_REQUEST_SLOTS, "io_ring_ctx", "sq_entries")                         \
    X(RING_REQUESTS_TAKEN, "io_ring_ctx", "cached_sq_head")                    \
    X(RING_RESULT_SLOTS, "io_ring_ctx", "cq_entries")                          \
    X(RING_FILES, "io_ring_ctx", "file_table.files")                           \
    X(RING_FILE_COUNT, "io_ring_ctx", "nr_user_files")                         \
    X(SHARED_REQUESTS_MADE, "io_rings", "sq.tail")                             \
    X(SHARED_RESULTS_MADE, "io_rings", "cq.tail")                              \
    X(SHARED_RESULTS, "io_rings", "cqes")

#define FIELD_NAME(name, structure, path) name,
enum field {
    NEEDED_FIELDS(FIELD_NAME) OPTIONAL_FIELDS(FIELD_NAME) FIELD_COUNT
};
#undef FIELD_NAME
