layout_sources = files(
  'content.c',
  'layout.c',
  'lvm.c',
  'lvm_text.c',
  'partitions.c',
  'survey.c',
)
