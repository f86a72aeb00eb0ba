"""The four seams between StorM and whatever it runs on.

Every driver follows the same rules, because the conductor may be killed
between any two calls and will then repeat itself:

* A call is idempotent. What it makes is found again by an id that the
  caller chose beforehand, and deleting what is not there succeeds.
* A call returns in bounded time. Slow work is started, then observed.
* Calls for different chains arrive on different threads at once.
* Failure is one of :mod:`storm.drivers.errors`, whose text is shown to the
  tenant. It never holds a secret.

A driver that is loaded by name is built as ``Driver(conf)``.
"""
