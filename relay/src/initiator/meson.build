initiator_sources = files(
  'exchange.c',
  'initiator.c',
  'leg.c',
  'login.c',
  'networks.c',
  'oversight.c',
  'probe.c',
  'route.c',
  'transfer.c',
)
