scsi_sources = files(
  'block.c',
  'compare.c',
  'describe.c',
  'group.c',
  'lun.c',
  'modes.c',
  'operations.c',
  'persistent.c',
  'progress.c',
  'registry.c',
  'reserve.c',
  'taskset.c',
)
