"""The conductor makes each chain what the database says it should be.

``world`` is what it knows of one chain. From that alone ``wanted`` derives
what the agents should be told, ``planner`` the steps that remain, and
``verdicts`` the statuses. ``observer`` and ``actions`` touch the outside,
``reconciler`` loops over all of these under a lease, and ``service`` runs
the reconcilers. ``sweeper`` clears up after what has been deleted, and
``photographer`` has the snapshots taken that the reconcilers have recorded.
"""
