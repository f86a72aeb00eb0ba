records_sources = files(
  'format.c',
  'landmarks.c',
  'opening.c',
  'proof.c',
  'record.c',
  'records.c',
  'seat.c',
  'voters.c',
  'voting.c',
  'witness.c',
)
