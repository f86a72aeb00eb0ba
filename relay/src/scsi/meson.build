scsi_sources = files(
  'block.c',
  'describe.c',
  'lun.c',
)
