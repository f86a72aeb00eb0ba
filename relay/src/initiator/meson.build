initiator_sources = files(
  'exchange.c',
  'initiator.c',
  'leg.c',
  'login.c',
  'probe.c',
  'transfer.c',
)
